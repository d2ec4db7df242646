#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "kernels/cpu/simd.h"

namespace lt::cpu {

// Two squares of 4x4, one above the other, go through the two halves of the same vectors.
inline void transpose_8x4(const float* from, std::int64_t from_stride, float* to,
                          std::int64_t to_stride) {
  // An alias would lose the attribute.
  typedef float Four __attribute__((vector_size(16)));   // NOLINT(modernize-use-using)
  typedef float Eight __attribute__((vector_size(32)));  // NOLINT(modernize-use-using)
  const auto load = [&](Eight& both, std::int64_t row) {
    Four upper, lower;
    std::memcpy(&upper, from + row * from_stride, sizeof upper);
    std::memcpy(&lower, from + (row + 4) * from_stride, sizeof lower);
    both = __builtin_shufflevector(upper, lower, 0, 1, 2, 3, 4, 5, 6, 7);
  };
  Eight a, b, c, d;
  load(a, 0);
  load(b, 1);
  load(c, 2);
  load(d, 3);
  const Eight ab_low = __builtin_shufflevector(a, b, 0, 8, 1, 9, 4, 12, 5, 13);
  const Eight ab_high = __builtin_shufflevector(a, b, 2, 10, 3, 11, 6, 14, 7, 15);
  const Eight cd_low = __builtin_shufflevector(c, d, 0, 8, 1, 9, 4, 12, 5, 13);
  const Eight cd_high = __builtin_shufflevector(c, d, 2, 10, 3, 11, 6, 14, 7, 15);
  a = __builtin_shufflevector(ab_low, cd_low, 0, 1, 8, 9, 4, 5, 12, 13);
  b = __builtin_shufflevector(ab_low, cd_low, 2, 3, 10, 11, 6, 7, 14, 15);
  c = __builtin_shufflevector(ab_high, cd_high, 0, 1, 8, 9, 4, 5, 12, 13);
  d = __builtin_shufflevector(ab_high, cd_high, 2, 3, 10, 11, 6, 7, 14, 15);
  std::memcpy(to, &a, sizeof a);
  std::memcpy(to + to_stride, &b, sizeof b);
  std::memcpy(to + 2 * to_stride, &c, sizeof c);
  std::memcpy(to + 3 * to_stride, &d, sizeof d);
}

inline void transpose_4x4(const float* from, std::int64_t from_stride, float* to,
                          std::int64_t to_stride) {
  // An alias would lose the attribute.
  typedef float Four __attribute__((vector_size(16)));  // NOLINT(modernize-use-using)
  Four a, b, c, d;
  std::memcpy(&a, from, sizeof a);
  std::memcpy(&b, from + from_stride, sizeof b);
  std::memcpy(&c, from + 2 * from_stride, sizeof c);
  std::memcpy(&d, from + 3 * from_stride, sizeof d);
  const Four ab_low = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  const Four ab_high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
  const Four cd_low = __builtin_shufflevector(c, d, 0, 4, 1, 5);
  const Four cd_high = __builtin_shufflevector(c, d, 2, 6, 3, 7);
  a = __builtin_shufflevector(ab_low, cd_low, 0, 1, 4, 5);
  b = __builtin_shufflevector(ab_low, cd_low, 2, 3, 6, 7);
  c = __builtin_shufflevector(ab_high, cd_high, 0, 1, 4, 5);
  d = __builtin_shufflevector(ab_high, cd_high, 2, 3, 6, 7);
  std::memcpy(to, &a, sizeof a);
  std::memcpy(to + to_stride, &b, sizeof b);
  std::memcpy(to + 2 * to_stride, &c, sizeof c);
  std::memcpy(to + 3 * to_stride, &d, sizeof d);
}

// Writes the transpose of a matrix of `rows` x `columns`. The strides are those between rows.
template <typename T>
void transpose(const T* from, std::int64_t from_stride, std::int64_t rows, std::int64_t columns,
               T* to, std::int64_t to_stride) {
  if constexpr (std::is_same_v<T, float>) {
    const auto in_pieces = [&](std::int64_t height, auto piece) {
      // The last ones overlap their neighbours.
      for (std::int64_t i = 0; i < rows; i += height) {
        const std::int64_t row = std::min(i, rows - height);
        for (std::int64_t j = 0; j < columns; j += 4) {
          const std::int64_t column = std::min(j, columns - 4);
          piece(from + row * from_stride + column, from_stride, to + column * to_stride + row,
                to_stride);
        }
      }
    };
    if (rows >= 8 && columns >= 4 && best_isa() != Isa::baseline) {
      return in_pieces(8, [](auto... arguments) { transpose_8x4(arguments...); });
    }
    if (rows >= 4 && columns >= 4) {
      return in_pieces(4, [](auto... arguments) { transpose_4x4(arguments...); });
    }
  }
  for (std::int64_t i = 0; i < rows; ++i) {
    for (std::int64_t j = 0; j < columns; ++j) to[j * to_stride + i] = from[i * from_stride + j];
  }
}

}  // namespace lt::cpu
