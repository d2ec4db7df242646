#pragma once

#include "kernels/labels.h"

// A pixel's class is the first with the highest score, and a NaN is the highest, as in PyTorch.
namespace lt::cpu {

template <typename T>
void argmax(const Scores<const T>& scores, std::int64_t* classes);

// How many of the pixels that `mask` selects have the class of their target.
template <typename T>
std::int64_t masked_hits(const Scores<const T>& scores, const std::int64_t* target,
                         const bool* mask);

}  // namespace lt::cpu
