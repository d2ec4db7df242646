#pragma once

#include "kernels/cuda/labels.h"
#include "kernels/cuda/score_tiles.h"

// Void-masked cross entropy, as in cpu/cross_entropy.h. A pixel with a bad id counts as void.
namespace lt::cuda {

template <typename T>
LT_DEVICE T top_of(Row<const T> row, std::int64_t classes) {
  T top = row[0];
  for (std::int64_t c = 1; c < classes; ++c) top = row[c] > top ? row[c] : top;
  return top;
}

template <typename T>
struct CrossEntropy {
  ScoreTiles<T> tiles;
  const std::int64_t* target;
  Labels labels;
  T* loss;
  std::int64_t* bad;

  LT_DEVICE void operator()(const auto& t) const {
    tiles.for_each_pixel(t, nullptr, [&](std::int64_t pixel, Row<const T> row, Row<T>) {
      const std::int64_t label = target[pixel];
      const T top = top_of(row, labels.classes);
      T total = 0;
      for (std::int64_t c = 0; c < labels.classes; ++c) total += std::exp(row[c] - top);
      loss[pixel] = labels.scored(label, bad) ? std::log(total) + (top - row[label]) : T{0};
    });
  }
};

template <typename T>
struct CrossEntropyGrad {
  ScoreTiles<T> tiles;
  const std::int64_t* target;
  Labels labels;
  const T* loss_grad;
  T* grad;

  LT_DEVICE void operator()(const auto& t) const {
    tiles.for_each_pixel(t, grad, [&](std::int64_t pixel, Row<const T> row, Row<T> out) {
      const std::int64_t label = target[pixel];
      const T upstream = loss_grad[pixel];
      const T top = top_of(row, labels.classes);
      T total = 0;
      for (std::int64_t c = 0; c < labels.classes; ++c) total += out[c] = std::exp(row[c] - top);
      // Not by a factor of 0, which would let a void pixel's NaN through.
      const bool scored = labels.scored(label, nullptr);
      const T factor = upstream / total;
      for (std::int64_t c = 0; c < labels.classes; ++c) out[c] = scored ? out[c] * factor : T{0};
      if (scored) out[label] -= upstream;
    });
  }
};

// The weight of each pixel's class, or 0 if it is void.
template <typename T>
struct PixelWeights {
  const std::int64_t* target;
  std::int64_t pixels;
  Labels labels;
  const T* of_class;
  T* weights;
  std::int64_t* bad;

  LT_DEVICE void operator()(const auto& t) const {
    for_each_element(t, pixels, [&](std::int64_t i) {
      weights[i] = labels.scored(target[i], bad) ? of_class[target[i]] : T{0};
    });
  }
};

}  // namespace lt::cuda
