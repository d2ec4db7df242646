#include "kernels/cpu/outside.h"

#include <algorithm>
#include <atomic>

#include "kernels/cpu/simd.h"

namespace lt::cpu {

template <typename T>
std::int64_t count_outside(const T* values, std::int64_t count, T low, T high, bool whole) {
  // Counters as wide as the values fill the same vectors, and a block cannot overflow them.
  using Counter = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
  constexpr std::int64_t kBlock = std::int64_t{1} << 15;
  std::atomic<std::int64_t> inside = 0;
  in_parallel(count, kBlock, [=, &inside](std::int64_t begin, std::int64_t end) {
    for (std::int64_t first = begin; first < end; first += kBlock) {
      const std::int64_t last = std::min(first + kBlock, end);
      const auto add = [&](auto passes) {
        Counter passed = 0;
#pragma omp simd reduction(+ : passed)
        for (std::int64_t i = first; i < last; ++i) {
          const T x = values[i];
          passed += Counter{x >= low} & Counter{x <= high} & Counter{passes(x)};
        }
        inside += passed;
      };
      if (whole) {
        add([](T x) { return std::rint(x) == x; });
      } else {
        add([](T) { return true; });
      }
    }
  });
  return count - inside;
}

template std::int64_t count_outside(const float*, std::int64_t, float, float, bool);
template std::int64_t count_outside(const double*, std::int64_t, double, double, bool);

}  // namespace lt::cpu
