#pragma once

#include <span>

#include "kernels/ctc.h"

namespace lt::ctc {

// Fills one row of the table of `targets`. The labels are classes, and none is the blank.
void describe_target(const Targets& targets, int frames, std::span<const double> labels, int* row);

// A frame for each label, and one for a blank between each two that are equal.
std::int64_t frames_needed(std::span<const double> labels);

}  // namespace lt::ctc
