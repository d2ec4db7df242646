#pragma once

#include <cstdint>

namespace lt {

// The rows of a tensor of moments, which is float64 with a column for each channel. The variance
// is the biased one.
enum MomentRow : std::uint8_t { kCount, kMean, kVariance };

}  // namespace lt
