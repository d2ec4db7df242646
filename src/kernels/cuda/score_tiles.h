#pragma once

#include <algorithm>
#include <array>

#include "kernels/cuda/thread.h"
#include "kernels/labels.h"

namespace lt::cuda {

// One pixel's value for each class.
template <typename T>
struct Row {
  T* first;
  std::int64_t stride;

  LT_DEVICE T& operator[](std::int64_t c) const { return first[c * stride]; }
};

// Gives each thread one pixel's scores at a time, whatever the layout. If they are `staged`, a
// block first copies a tile of pixels to shared memory. Neighbouring threads then read neighbouring
// addresses even with the classes last, and a second pass over the classes is free.
template <typename T>
struct ScoreTiles {
  Scores<const T> scores;
  bool staged;

  // Between two pixels of a tile. Being odd, it spreads a warp over all the banks.
  [[nodiscard]] constexpr std::int64_t pitch() const { return scores.classes | 1; }
  [[nodiscard]] constexpr std::int64_t pixels() const { return scores.samples * scores.pixels; }
  // The tile comes first in shared memory.
  [[nodiscard]] constexpr std::int64_t tile_bytes(int threads) const {
    return staged ? threads * pitch() * static_cast<std::int64_t>(sizeof(T)) : 0;
  }

  // Calls body(pixel, scores, results). The results go to `out`, which has the scores' layout, and
  // each may take its score's place. With a null `out`, there are none.
  LT_DEVICE void for_each_pixel(const auto& t, T* out, const auto& body) const {
    if (!staged) {
      for_each_element(t, pixels(), [&](std::int64_t pixel) {
        const std::int64_t start = start_of(pixel);
        body(pixel, Row<const T>{scores.data + start, class_stride()},
             Row<T>{out == nullptr ? out : out + start, class_stride()});
      });
      return;
    }
    T* tile = reinterpret_cast<T*>(t.shared);
    T* own = tile + t.index * pitch();
    for (std::int64_t first = block_start(t); first < pixels(); first += grid_size(t)) {
      const Walk walk = walk_from(t, first);
      load(walk, tile);
      t.sync();
      if (first + t.index < pixels()) body(first + t.index, Row<const T>{own, 1}, Row<T>{own, 1});
      t.sync();
      // A thread stores the very cells that it loads next, so this needs no barrier after it.
      if (out != nullptr) store(walk, tile, out);
    }
  }

 private:
  // The `count` elements of a tile that one thread copies: where each is in the scores, and in the
  // tile. `column` follows the class, to skip the padding after a pixel with no division.
  struct Walk {
    std::int64_t source, source_step;
    int count, place, place_step, column, column_step, classes, padding;

    LT_DEVICE void advance() {
      source += source_step;
      place += place_step;
      column += column_step;
      if (column >= classes) {
        column -= classes;
        place += padding;
      }
    }
  };

  [[nodiscard]] LT_DEVICE std::int64_t class_stride() const {
    return scores.classes_last ? 1 : scores.pixels;
  }

  [[nodiscard]] LT_DEVICE std::int64_t start_of(std::int64_t pixel) const {
    const std::int64_t within = scores.classes_last ? 0 : pixel % scores.pixels;
    return (pixel - within) * scores.classes + within;
  }

  [[nodiscard]] LT_DEVICE Walk walk_from(const auto& t, std::int64_t first) const {
    const auto classes = static_cast<int>(scores.classes);
    const int padding = static_cast<int>(pitch()) - classes;
    const auto size = static_cast<int>(std::min<std::int64_t>(t.threads, pixels() - first));
    if (!scores.classes_last) {
      return {.source = start_of(first + t.index),
              .source_step = scores.pixels,
              .count = t.index < size ? classes : 0,
              .place = t.index * (classes + padding),
              .place_step = 1,
              .column = 0,
              .column_step = 0,
              .classes = classes,
              .padding = padding};
    }
    return {.source = start_of(first) + t.index,
            .source_step = t.threads,
            .count = (size * classes - t.index + t.threads - 1) / t.threads,
            .place = t.index + t.index / classes * padding,
            .place_step = t.threads + t.threads / classes * padding,
            .column = t.index % classes,
            .column_step = t.threads % classes,
            .classes = classes,
            .padding = padding};
  }

  LT_DEVICE void load(Walk walk, T* tile) const {
    for (int left = walk.count; left > 0; left -= kInFlight) {
      std::array<T, kInFlight> values{};
      LT_UNROLL
      for (int i = 0; i < kInFlight; ++i) {
        if (i < left) values[i] = scores.data[walk.source + i * walk.source_step];
      }
      LT_UNROLL
      for (int i = 0; i < kInFlight; ++i) {
        if (i < left) tile[walk.place] = values[i];
        walk.advance();
      }
    }
  }

  LT_DEVICE void store(Walk walk, const T* tile, T* out) const {
    for (int i = 0; i < walk.count; ++i, walk.advance()) out[walk.source] = tile[walk.place];
  }
};

}  // namespace lt::cuda
