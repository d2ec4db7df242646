#pragma once

#include "kernels/ctc.h"

// The searches of CTC, each over one sample. Both add up scores in double.
namespace lt::cpu {

// The likeliest labelling that a prefix beam search of this width finds. Of the `time` cells of
// `labels`, those after its end are -1.
template <typename T>
void ctc_beam_search(const ctc::Problem<T>& problem, std::int64_t sample, std::int64_t width,
                     std::int64_t* labels);

// The likeliest alignment with the target. Each of the `time` cells of `states` gets 2i for the
// blank before the label i, counted from 0, and 2i + 1 for that label. It gets -1 past the sample's
// frames, and everywhere if there is no alignment.
template <typename T>
void ctc_align(const ctc::Problem<T>& problem, std::int64_t sample, std::int64_t* states,
               double* rows);

// How many `rows` that needs: those of one segment of frames, and the one before each segment.
std::int64_t ctc_align_size(std::int64_t time, int longest);

}  // namespace lt::cpu
