#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/cpu/parts.h"
#include "kernels/cpu/simd.h"

// Explicit vectors of floats, and a matrix product built on them. Vectors are passed by reference
// only, because how they pass by value depends on the instruction set.
namespace lt::cpu {

template <int kLanes>
struct Floats {
  // An alias would lose the attribute.
  typedef float Vector __attribute__((vector_size(4 * kLanes)));  // NOLINT(modernize-use-using)

  void load(const float* from) { std::memcpy(&v, from, sizeof v); }
  void store(float* to) const { std::memcpy(to, &v, sizeof v); }

  Vector v;
};

// A row of at least kLanes channels, covered by vectors. Where they do not fit exactly, the last
// one overlaps its neighbour, so that no loop needs a tail and nothing is read past the end.
template <int kLanes>
class Columns {
 public:
  // As many vectors as leave a product's sums in registers.
  static constexpr int kPanelVectors = kLanes == 16 ? 4 : 2;
  static constexpr std::int64_t kPanelWidth = std::int64_t{kPanelVectors} * kLanes;

  // Some neighbouring vectors. The two that overlap are always in the same panel.
  struct Panel {
    int vectors;
    std::int64_t start, last;  // the channels at which the first and the last vector begin

    [[nodiscard]] std::int64_t channel(std::int64_t vector) const {
      return std::min(start + vector * kLanes, last);
    }
  };

  explicit Columns(std::int64_t channels)
      : channels_(channels), vectors_((channels + kLanes - 1) / kLanes) {}

  [[nodiscard]] std::int64_t vectors() const { return vectors_; }
  [[nodiscard]] std::int64_t channel(std::int64_t vector) const {
    return std::min(vector * kLanes, channels_ - kLanes);
  }
  [[nodiscard]] std::int64_t panels() const {
    return (vectors_ + kPanelVectors - 1) / kPanelVectors;
  }
  [[nodiscard]] Panel panel(std::int64_t index) const {
    const std::int64_t first = vectors_ * index / panels();
    const std::int64_t end = vectors_ * (index + 1) / panels();
    return {static_cast<int>(end - first), channel(first), channel(end - 1)};
  }

 private:
  std::int64_t channels_, vectors_;
};

// The product of a matrix A, of at least kRows rows, and a panel B.
struct Product {
  static constexpr int kRows = 6;

  std::int64_t rows, depth;
  const float* a;
  std::int64_t a_row, a_step;  // strides along the rows and along the depth
  const float* b;
  std::int64_t b_step, b_last;  // the stride along the depth, and the offset of the last vector
  float* out;
  std::int64_t out_row, out_last;  // the same for the result
  // From A and B to those of the next product, which are fetched into the cache during this one.
  std::int64_t a_ahead = 0, b_ahead = 0;
  // Whether to add to the result. The rows must then be a multiple of kRows.
  bool accumulates = false;
};

template <int kLanes, int kVectors>
void multiply_panel(const Product& p) {
  constexpr int kRows = Product::kRows;
  const std::int64_t a_row = p.a_row;
  const std::int64_t a_step = p.a_step;
  const std::int64_t b_step = p.b_step;
  const std::int64_t b_last = p.b_last;
  const std::int64_t ahead_step = a_step == 1 ? kRows : a_step;
  for (std::int64_t next = 0; next < p.rows; next += kRows) {
    const std::int64_t row = std::min(next, p.rows - kRows);
    const float* a = p.a + row * a_row;
    const float* b = p.b;
    const float* a_ahead = a + p.a_ahead;
    // Each group of rows fetches another cache line of B's.
    const std::int64_t b_ahead = p.b_ahead + next / kRows * 16 % (std::int64_t{kVectors} * kLanes);
    std::array<std::array<Floats<kLanes>, kVectors>, kRows> sums{};
#pragma GCC unroll 2
    for (std::int64_t k = p.depth; k > 0; --k, a += a_step, b += b_step, a_ahead += ahead_step) {
      fetch(a_ahead);
      fetch(b + b_ahead);
      std::array<Floats<kLanes>, kVectors> right;
#pragma GCC unroll 4
      for (std::int64_t j = 0; j < kVectors; ++j) {
        right[j].load(b + (j == kVectors - 1 ? b_last : j * kLanes));
      }
#pragma GCC unroll 6
      for (std::int64_t i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
        for (std::int64_t j = 0; j < kVectors; ++j) sums[i][j].v += a[i * a_row] * right[j].v;
      }
    }
    float* out = p.out + row * p.out_row;
    const auto each_sum = [&, out_row = p.out_row, out_last = p.out_last](auto visit) {
#pragma GCC unroll 6
      for (std::int64_t i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
        for (std::int64_t j = 0; j < kVectors; ++j) {
          visit(sums[i][j], out + i * out_row + (j == kVectors - 1 ? out_last : j * kLanes));
        }
      }
    };
    if (p.accumulates) {
      each_sum([](Floats<kLanes>& sum, const float* at) {
        Floats<kLanes> before;
        before.load(at);
        sum.v += before.v;
      });
    }
    each_sum([](const Floats<kLanes>& sum, float* at) { sum.store(at); });
  }
}

template <int kLanes, int kVectors = Columns<kLanes>::kPanelVectors>
void multiply(const Product& p, int vectors) {
  if constexpr (kVectors > 1) {
    if (vectors < kVectors) return multiply<kLanes, kVectors - 1>(p, vectors);
  }
  compiled_for<kLanes>([&] { multiply_panel<kLanes, kVectors>(p); });
}

}  // namespace lt::cpu
