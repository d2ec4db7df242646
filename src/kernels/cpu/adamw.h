#pragma once

#include <cstdint>

#include "kernels/adamw.h"

namespace lt::cpu {

// One step in one pass. The averages are updated in place; `updated` may be `weight`.
template <typename T>
void adamw(const AdamwRates<T>& rates, std::int64_t count, const T* weight, const T* grad,
           T* average, T* square_average, T* updated);

}  // namespace lt::cpu
