#include "base/dtype.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"

namespace lt {
namespace {

struct Traits {
  std::string_view name;
  std::int64_t size;
  double low = 0;
  double past_high = 0;
};

constexpr std::array<Traits, 10> kTraits = {{{"bool", 1, 0, 2},
                                             {"uint8", 1, 0, 0x1p8},
                                             {"int8", 1, -0x1p7, 0x1p7},
                                             {"int16", 2, -0x1p15, 0x1p15},
                                             {"int32", 4, -0x1p31, 0x1p31},
                                             {"int64", 8, -0x1p63, 0x1p63},
                                             {"float16", 2},
                                             {"bfloat16", 2},
                                             {"float32", 4},
                                             {"float64", 8}}};

const Traits& traits(DType dtype) { return kTraits.at(static_cast<std::size_t>(dtype)); }

}  // namespace

std::string_view name_of(DType dtype) { return traits(dtype).name; }

std::int64_t size_of(DType dtype) { return traits(dtype).size; }

DType dtype_named(std::string_view name) {
  const auto* found = std::ranges::find(kTraits, name, &Traits::name);
  if (found == kTraits.end()) fail(ErrorKind::value, "There is no dtype called \"{}\".", name);
  return static_cast<DType>(found - kTraits.begin());
}

bool holds(DType dtype, double value) {
  return value == std::trunc(value) && value >= traits(dtype).low &&
         value < traits(dtype).past_high;
}

DType promote(DType a, DType b) {
  const auto [low, high] = std::minmax(a, b);
  if (low == DType::uint8 && high == DType::int8) return DType::int16;
  if (low == DType::float16 && high == DType::bfloat16) return DType::float32;
  return high;
}

}  // namespace lt
