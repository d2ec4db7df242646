#pragma once

#include <ATen/core/Tensor.h>

#include "graph/split.h"

namespace lt {

// The rows of a tensor of moments, which is float64 with a column for each channel. The variance
// is the biased one.
enum MomentRow : std::uint8_t { kCount, kMean, kVariance };

// Takes one more chunk's partial result into `total`, which nothing else refers to.
void merge_into(at::Tensor& total, const at::Tensor& part, Merge merge);

}  // namespace lt
