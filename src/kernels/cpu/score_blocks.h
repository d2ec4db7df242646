#pragma once

#include <algorithm>
#include <type_traits>
#include <vector>

#include "kernels/cpu/simd.h"
#include "kernels/cpu/transpose.h"
#include "kernels/labels.h"

namespace lt::cpu {

// Walks scores in blocks of pixels, each seen as one row per class, whatever the layout. Kernels
// can then vectorise across pixels, for any number of classes.
template <typename T>
class ScoreBlocks {
 public:
  static constexpr std::int64_t kMost = 1024;

  struct Block {
    T* rows;
    std::int64_t stride;  // between the rows of two classes
    std::int64_t first;   // pixel, counted over all samples
    std::int64_t size;

    // The next block's memory, in as many pieces as there are classes.
    const T* next;
    std::int64_t next_stride;

    [[nodiscard]] T* row(std::int64_t c) const { return rows + c * stride; }

    // Called for each class while this block is worked on, it keeps memory busy meanwhile.
    [[gnu::always_inline]] void fetch_next(std::int64_t c) const {
      constexpr std::int64_t kLine = 64 / sizeof(T);
      for (std::int64_t i = 0; i < size; i += kLine) fetch(next + c * next_stride + i);
    }
  };

  explicit ScoreBlocks(const Scores<T>& scores)
      : scores_(scores),
        // With the classes last, the rearranged block has to fit the first-level cache.
        width_(scores.classes_last ? 144 : kMost),
        run_(scores.classes_last ? scores.samples * scores.pixels : scores.pixels),
        per_run_((run_ + width_ - 1) / width_),
        scratch_(scores.classes_last ? scores.classes * width_ : 0) {}

  [[nodiscard]] std::int64_t count() const {
    return per_run_ * (scores_.classes_last ? 1 : scores_.samples);
  }
  // How many blocks make enough work for a thread.
  [[nodiscard]] std::int64_t grain() const { return 1 + 32768 / (width_ * scores_.classes); }

  Block read(std::int64_t index) {
    const std::int64_t sample = index / per_run_;
    const std::int64_t pixel = index % per_run_ * width_;
    const std::int64_t size = std::min(width_, run_ - pixel);
    const std::int64_t classes = scores_.classes;
    if (scores_.classes_last) {
      T* first = scores_.data + pixel * classes;
      transpose(first, classes, size, classes, scratch_.data(), width_);
      return {scratch_.data(), width_, pixel, size, first + size * classes, width_};
    }
    T* rows = scores_.data + sample * classes * run_ + pixel;
    return {rows, run_, sample * run_ + pixel, size, rows + size, run_};
  }

 private:
  Scores<T> scores_;
  std::int64_t width_, run_, per_run_;
  std::vector<std::remove_const_t<T>> scratch_;
};

// Calls body(blocks, begin, end) on each thread, with that thread's own walker.
template <typename T, typename Body>
void over_blocks(const Scores<T>& scores, const Body& body) {
  const ScoreBlocks<T> layout(scores);
  in_parallel(layout.count(), layout.grain(), [&](std::int64_t begin, std::int64_t end) {
    ScoreBlocks<T> blocks = layout;
    body(blocks, begin, end);
  });
}

}  // namespace lt::cpu
