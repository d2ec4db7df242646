#include "kernels/cpu/outside.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "kernels/cpu/simd.h"

namespace lt::cpu {
namespace {

// Written with vector types, since compilers leave comparisons that may trap as they are. `count`
// must fit in a lane.
template <int kBytes, typename T>
std::int64_t count_between(const T* values, std::int64_t count, T low, T high) {
  using Counter = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
  using Values [[gnu::vector_size(kBytes)]] = T;
  using Counters [[gnu::vector_size(kBytes)]] = Counter;
  constexpr int kWidth = kBytes / sizeof(T);
  Counters lanes{};
  std::int64_t i = 0;
  for (; i + kWidth <= count; i += kWidth) {
    Values x;
    std::memcpy(&x, values + i, kBytes);
    lanes -= (x >= low) & (x <= high);  // true is -1
  }
  std::int64_t inside = 0;
  for (int lane = 0; lane < kWidth; ++lane) inside += lanes[lane];
  for (; i < count; ++i) inside += values[i] >= low && values[i] <= high ? 1 : 0;
  return inside;
}

template <typename T>
std::int64_t count_whole_between(const T* values, std::int64_t count, T low, T high) {
  return std::count_if(values, values + count,
                       [=](T x) { return x >= low && x <= high && std::rint(x) == x; });
}

}  // namespace

template <typename T>
std::int64_t count_outside(const T* values, std::int64_t count, T low, T high, bool whole) {
  constexpr std::int64_t kBlock = std::int64_t{1} << 15;
  std::atomic<std::int64_t> inside = 0;
  at::parallel_for(0, count, kBlock, [&](std::int64_t begin, std::int64_t end) {
    with_lanes([&]<int kLanes>() {
      // AVX-512 compares into masks, which these vectors cannot express.
      constexpr int kBytes = std::min(4 * kLanes, 32);
      compiled_for<kLanes>([&] {
        for (std::int64_t first = begin; first < end; first += kBlock) {
          const std::int64_t length = std::min(kBlock, end - first);
          inside += whole ? count_whole_between(values + first, length, low, high)
                          : count_between<kBytes>(values + first, length, low, high);
        }
      });
    });
  });
  return count - inside;
}

template std::int64_t count_outside(const float*, std::int64_t, float, float, bool);
template std::int64_t count_outside(const double*, std::int64_t, double, double, bool);

}  // namespace lt::cpu
