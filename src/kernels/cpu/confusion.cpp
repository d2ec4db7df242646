#include "kernels/cpu/confusion.h"

#include <array>
#include <mutex>

#include "kernels/cpu/score_blocks.h"

namespace lt::cpu {
namespace {

// One thread's counts.
class Tally {
 public:
  explicit Tally(const LabelSet& labels) : side_(labels.classes() + 1), cells_(side_ * side_) {}

  void add(std::int64_t truth, std::int64_t predicted) { ++cells_[truth * side_ + predicted]; }

  void add_to(std::int64_t* counts, std::mutex& mutex) const {
    const std::scoped_lock lock(mutex);
    for (std::size_t i = 0; i < cells_.size(); ++i) counts[i] += cells_[i];
  }

 private:
  std::int64_t side_;
  std::vector<std::int64_t> cells_;
};

// The highest score so far of each pixel of a block, and its class. A NaN wins and stays.
template <typename T>
struct Leaders {
  using Index = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
  using Block = typename ScoreBlocks<const T>::Block;

  alignas(64) std::array<T, ScoreBlocks<T>::kMost> score;
  alignas(64) std::array<Index, ScoreBlocks<T>::kMost> index;

  // Taking several rows at once saves loading and storing the leaders for each.
  template <int kRows>
  void challenge(const Block& block, std::int64_t first) {
    const T* rows = block.row(first);
    const std::int64_t stride = block.stride;
    const std::int64_t size = block.size;
    const auto base = static_cast<Index>(first);
#pragma omp simd
    for (std::int64_t i = 0; i < size; ++i) {
      T best = score[i];
      Index best_index = index[i];
      Index nan = 0;
#pragma GCC unroll 8
      for (int row = 0; row < kRows; ++row) {
        const T value = rows[row * stride + i];
        nan |= -static_cast<Index>(std::isnan(value));
        best_index = choose<Index>(value > best, base + row, best_index);
        best = choose(value > best, value, best);
      }
      // With all its bits set, a number is a NaN.
      score[i] = std::bit_cast<T>(std::bit_cast<Index>(best) | nan);
      index[i] = best_index;
    }
  }

  void find(const Block& block, std::int64_t classes) {
    std::fill_n(score.begin(), block.size, -std::numeric_limits<T>::infinity());
    std::fill_n(index.begin(), block.size, 0);
    std::int64_t c = 0;
    for (; c + 8 <= classes; c += 8) challenge<8>(block, c);
    for (; c + 4 <= classes; c += 4) challenge<4>(block, c);
    for (; c < classes; ++c) challenge<1>(block, c);
  }
};

}  // namespace

template <typename T>
void confusion_of_scores(const Scores<const T>& scores, const std::int64_t* target,
                         const LabelSet& labels, std::int64_t* counts) {
  std::mutex mutex;
  over_blocks(scores, [&](ScoreBlocks<const T>& blocks, std::int64_t begin, std::int64_t end) {
    Tally tally(labels);
    Leaders<T> leaders{};
    for (std::int64_t b = begin; b < end; ++b) {
      const auto block = blocks.read(b);
      leaders.find(block, scores.classes);
      for (std::int64_t i = 0; i < block.size; ++i) {
        const std::int64_t truth = target[block.first + i];
        const bool scored = labels.scored(truth);
        if (std::isnan(leaders.score[i])) {
          tally.add(scores.classes, scores.classes);
        } else if (scored) {
          tally.add(truth, leaders.index[i]);
        }
      }
    }
    tally.add_to(counts, mutex);
  });
}

template void confusion_of_scores(const Scores<const float>&, const std::int64_t*, const LabelSet&,
                                  std::int64_t*);
template void confusion_of_scores(const Scores<const double>&, const std::int64_t*, const LabelSet&,
                                  std::int64_t*);

void confusion_of_ids(const std::int64_t* predicted, const std::int64_t* target,
                      std::int64_t pixels, const LabelSet& labels, std::int64_t* counts) {
  std::mutex mutex;
  at::parallel_for(0, pixels, 32768, [&](std::int64_t begin, std::int64_t end) {
    Tally tally(labels);
    for (std::int64_t i = begin; i < end; ++i) {
      if (!labels.scored(target[i])) continue;
      const bool known = labels.is_class(predicted[i]);
      if (!known) labels.expect_void(predicted[i], "input");
      tally.add(target[i], known ? predicted[i] : labels.classes());
    }
    tally.add_to(counts, mutex);
  });
}

}  // namespace lt::cpu
