#pragma once

#include <cstdint>
#include <string_view>

namespace lt {

// Ordered so that a later type can hold an earlier one, but for the pairs that promote() names.
enum class DType : std::uint8_t {
  boolean,
  uint8,
  int8,
  int16,
  int32,
  int64,
  float16,
  bfloat16,
  float32,
  float64
};

std::string_view name_of(DType dtype);
DType dtype_named(std::string_view name);
std::int64_t size_of(DType dtype);

constexpr bool is_floating(DType dtype) { return dtype >= DType::float16; }
constexpr bool is_half(DType dtype) { return dtype == DType::float16 || dtype == DType::bfloat16; }

// Whether an integer or boolean type holds `value` exactly.
bool holds(DType dtype, double value);

// PyTorch's promote_types().
DType promote(DType a, DType b);

}  // namespace lt
