#pragma once

#include "kernels/quantized.h"

// To and from 8 bits, and functions of one byte, on dense tensors of any layout.
namespace lt::cpu {

void quantize(const Codings& codings, std::int64_t count, const float* x, std::uint8_t* out);
void dequantize(const Codings& codings, std::int64_t count, const std::uint8_t* x, float* out);

// `out` may be `x`.
void look_up(const ByteTable& table, std::int64_t count, const std::uint8_t* x, std::uint8_t* out);

// A float's bin is its sign, its exponent and 4 bits more, so the bins need no range beforehand.
inline constexpr int kBinBits = 13;

// Adds the number of elements in each bin to `counts`.
void count_in_bins(std::int64_t count, const float* x, std::int64_t* counts);

}  // namespace lt::cpu
