#pragma once

#include "base/random.h"
#include "kernels/adamw.h"
#include "kernels/cuda/thread.h"

// The small kernels that keep a training step on the GPU.
namespace lt::cuda {

// As cpu::adamw().
template <typename T>
struct Adamw {
  AdamwRates<T> rates;
  std::int64_t count;
  const T* weight;
  const T* grad;
  T* average;
  T* square_average;
  T* updated;

  LT_DEVICE void operator()(const auto& t) const {
    for_each_element(t, count, [&](std::int64_t i) {
      const T m = average[i] + rates.first * (grad[i] - average[i]);
      const T v = square_average[i] + rates.second * (grad[i] * grad[i] - square_average[i]);
      updated[i] =
          weight[i] * rates.decay - rates.step_size * m / (std::sqrt(v * rates.unbias) + rates.eps);
      average[i] = m;
      square_average[i] = v;
    });
  }
};

// Dropout's mask, the same as on the CPU.
struct Bernoulli {
  RandomStream stream;
  ChunkPositions positions;
  double chance;
  std::int64_t count;
  bool* out;

  LT_DEVICE void operator()(const auto& t) const {
    for_each_element(t, count,
                     [&](std::int64_t i) { out[i] = stream.uniform(positions[i]) < chance; });
  }
};

// LibTorch meets an index out of range with an assertion that ends CUDA for the process. This
// leaves one such index in `bad`, and puts 0 in the place of each.
struct SafeIndices {
  const std::int64_t* indices;
  std::int64_t count, length;
  std::int64_t* out;
  std::int64_t* bad;

  LT_DEVICE void operator()(const auto& t) const {
    for_each_element(t, count, [&](std::int64_t i) {
      const bool inside = indices[i] >= 0 && indices[i] < length;
      if (!inside) *bad = indices[i];
      out[i] = inside ? indices[i] : 0;
    });
  }
};

}  // namespace lt::cuda
