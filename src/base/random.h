#pragma once

#include <cstdint>

namespace lt {

// A counter-based random stream: the n-th value depends on the key and on n alone, so threads,
// chunks and recomputation agree. The mixing function is SplitMix64's.
class RandomStream {
 public:
  explicit constexpr RandomStream(std::uint64_t key) : key_(mix(key)) {}

  // An independent stream, such as one for each sample.
  [[nodiscard]] constexpr RandomStream child(std::uint64_t index) const {
    return RandomStream(bits(index));
  }

  [[nodiscard]] constexpr std::uint64_t bits(std::uint64_t counter) const {
    return mix(key_ + (counter + 1) * 0x9e3779b97f4a7c15ULL);
  }

  // In [0, 1).
  [[nodiscard]] constexpr double uniform(std::uint64_t counter) const {
    return static_cast<double>(bits(counter) >> 11U) * 0x1p-53;
  }

 private:
  static constexpr std::uint64_t mix(std::uint64_t z) {
    z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9ULL;
    z = (z ^ (z >> 27U)) * 0x94d049bb133111ebULL;
    return z ^ (z >> 31U);
  }

  std::uint64_t key_;
};

// Where the elements of a chunk lie in the whole tensor, both in row-major order: in runs of
// `length`, the first at `start` and each next one `step` further.
struct ChunkPositions {
  std::int64_t start, length, step;

  constexpr std::int64_t operator[](std::int64_t i) const {
    return start + i / length * step + i % length;
  }
};

}  // namespace lt
