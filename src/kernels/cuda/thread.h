#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

// A kernel is a plain struct of arguments, whose operator() is what one thread does. It sees CUDA
// only through that thread, `t`, so the same source runs on the CPU over an emulated grid:
//
//   t.index, t.threads   its place in its block, and the block's size
//   t.block, t.blocks    its block's place in the grid, and the grid's size, in 64 bits
//   t.shared             the block's shared memory, as bytes, aligned for any number
//   t.sync()             a barrier, which every thread of the block must reach
//   t.add(cell, amount)  an atomic sum, of unsigned or int64_t
#ifdef __CUDACC__
#define LT_DEVICE __device__ __forceinline__
#define LT_UNROLL _Pragma("unroll")
#else
#define LT_DEVICE inline
#define LT_UNROLL
#endif

namespace lt::cuda {

// How many loads a thread starts before it uses the first.
inline constexpr int kInFlight = 8;

// The first of the elements that the thread's block takes, and the distance to its next ones.
LT_DEVICE std::int64_t block_start(const auto& t) { return t.block * t.threads; }
LT_DEVICE std::int64_t grid_size(const auto& t) { return t.blocks * t.threads; }

LT_DEVICE void for_each_element(const auto& t, std::int64_t count, const auto& body) {
  for (std::int64_t i = block_start(t) + t.index; i < count; i += grid_size(t)) body(i);
}

// The upper half of a float.
struct Bfloat16 {
  std::uint16_t bits;
};

// The type that arithmetic on stored values of type T is done in.
template <typename T>
using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <typename T>
LT_DEVICE Real<T> widened(T x) {
  if constexpr (std::is_same_v<T, Bfloat16>) {
    const std::uint32_t bits = std::uint32_t{x.bits} << 16U;
    float wide = 0;
    memcpy(&wide, &bits, sizeof wide);
    return wide;
  } else {
    return x;
  }
}

// To the nearest, and ties to even.
template <typename T>
LT_DEVICE T rounded(Real<T> x) {
  if constexpr (std::is_same_v<T, Bfloat16>) {
    std::uint32_t bits = 0;
    memcpy(&bits, &x, sizeof bits);
    const std::uint32_t nearest = (bits + 0x7fffU + (bits >> 16U & 1U)) >> 16U;
    return {static_cast<std::uint16_t>(std::isnan(x) ? 0x7fc0U : nearest)};
  } else {
    return x;
  }
}

}  // namespace lt::cuda
