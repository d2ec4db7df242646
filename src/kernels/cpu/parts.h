#pragma once

#include <ATen/Parallel.h>

#include <algorithm>
#include <atomic>
#include <cstdint>

// Cutting work into pieces.
namespace lt::cpu {

struct Range {
  std::int64_t begin, end;
  [[nodiscard]] std::int64_t size() const { return end - begin; }
};

inline std::int64_t rounded_up(std::int64_t n, std::int64_t unit) {
  return (n + unit - 1) / unit * unit;
}

// A range in `count` nearly equal parts. All but the last are multiples of `unit`.
struct Parts {
  Range whole;
  std::int64_t count, unit = 1;

  // `most` is a multiple of `unit`.
  static Parts of_at_most(Range whole, std::int64_t most, std::int64_t unit = 1) {
    return {whole, (whole.size() + most - 1) / most, unit};
  }

  [[nodiscard]] Range operator[](std::int64_t i) const {
    const std::int64_t units = (whole.size() + unit - 1) / unit;
    return {whole.begin + units * i / count * unit,
            std::min(whole.begin + units * (i + 1) / count * unit, whole.end)};
  }
};

inline std::int64_t threads_for(std::int64_t pieces) {
  return std::min<std::int64_t>(at::get_num_threads(), pieces);
}

// Calls body(take) on each thread. take(i) sets i to the next piece that no thread has taken, or
// gives false. A core that is slower, or shared with other work, then holds no other up.
template <typename Body>
void share_out(std::int64_t pieces, const Body& body) {
  std::atomic<std::int64_t> next = 0;
  at::parallel_for(0, threads_for(pieces), 1, [&](std::int64_t, std::int64_t) {
    body([&](std::int64_t& piece) {
      piece = next.fetch_add(1, std::memory_order_relaxed);
      return piece < pieces;
    });
  });
}

// A stride for rows of floats that is an odd number of cache lines, so that the rows do not compete
// for the same cache sets.
inline std::int64_t odd_lines(std::int64_t floats) { return ((floats + 15) / 16 | 1) * 16; }

}  // namespace lt::cpu
