#pragma once

#include <cstdint>

namespace lt::cpu {

// How many of `count` values are NaN, below `low`, above `high`, or with `whole` have a fraction.
template <typename T>
std::int64_t count_outside(const T* values, std::int64_t count, T low, T high, bool whole);

}  // namespace lt::cpu
