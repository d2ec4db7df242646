#pragma once

#include "kernels/cuda/labels.h"
#include "kernels/cuda/score_tiles.h"

// The counts of the masked metrics. They mean what those of cpu/confusion.h and cpu/argmax.h do.
namespace lt::cuda {

// A table of counts to add to. If it is `local`, each block counts in shared memory, at `offset`
// bytes, and adds its totals once.
struct Tally {
  std::int64_t* counts;
  std::int64_t cells;
  bool local;
  std::int64_t offset;

  // Runs body(add), where add(cell) counts one. A block must count fewer than 2^32.
  LT_DEVICE void during(const auto& t, const auto& body) const {
    auto* own = reinterpret_cast<unsigned*>(t.shared + offset);
    const std::int64_t own_cells = local ? cells : 0;
    for (std::int64_t i = t.index; i < own_cells; i += t.threads) own[i] = 0;
    t.sync();
    body([&](std::int64_t cell) {
      if (local) {
        t.add(own + cell, 1U);
      } else {
        t.add(counts + cell, std::int64_t{1});
      }
    });
    t.sync();
    for (std::int64_t i = t.index; i < own_cells; i += t.threads) {
      if (own[i] != 0) t.add(counts + i, std::int64_t{own[i]});
    }
  }
};

// The first class with the highest score. A NaN is the highest.
template <typename T>
struct Leader {
  LT_DEVICE Leader(Row<const T> row, std::int64_t classes) : score(row[0]) {
    for (std::int64_t first = 0; first < classes; first += kInFlight) {
      std::array<T, kInFlight> values{};
      LT_UNROLL
      for (int i = 0; i < kInFlight; ++i) values[i] = first + i < classes ? row[first + i] : score;
      LT_UNROLL
      for (int i = 0; i < kInFlight; ++i) {
        if (values[i] <= score || std::isnan(score)) continue;
        score = values[i];
        index = first + i;
      }
    }
  }

  T score;
  std::int64_t index = 0;
};

template <typename T>
struct ConfusionOfScores {
  ScoreTiles<T> tiles;
  const std::int64_t* target;
  Labels labels;
  Tally tally;
  std::int64_t* bad;

  LT_DEVICE void operator()(const auto& t) const {
    tally.during(t, [&](const auto& add) {
      tiles.for_each_pixel(t, nullptr, [&](std::int64_t pixel, Row<const T> row, Row<T>) {
        const std::int64_t truth = target[pixel];
        const Leader<T> leader(row, labels.classes);
        const bool scored = labels.scored(truth, bad);
        if (std::isnan(leader.score)) {
          add(tally.cells - 1);
        } else if (scored) {
          add(truth * (labels.classes + 1) + leader.index);
        }
      });
    });
  }
};

struct ConfusionOfIds {
  const std::int64_t* predicted;
  const std::int64_t* target;
  std::int64_t pixels;
  Labels labels;
  Tally tally;
  std::int64_t* bad;  // one cell for the target, and one for the prediction

  LT_DEVICE void operator()(const auto& t) const {
    tally.during(t, [&](const auto& add) {
      for_each_element(t, pixels, [&](std::int64_t i) {
        const std::int64_t truth = target[i];
        const std::int64_t guess = predicted[i];
        if (!labels.scored(truth, bad)) return;
        labels.scored(guess, bad + 1);
        add(truth * (labels.classes + 1) + (labels.is_class(guess) ? guess : labels.classes));
      });
    });
  }
};

template <typename T>
struct MaskedHits {
  ScoreTiles<T> tiles;
  const std::int64_t* target;
  const bool* mask;
  Tally tally;  // of one cell

  LT_DEVICE void operator()(const auto& t) const {
    tally.during(t, [&](const auto& add) {
      tiles.for_each_pixel(t, nullptr, [&](std::int64_t pixel, Row<const T> row, Row<T>) {
        const std::int64_t truth = target[pixel];
        const bool selected = mask[pixel];
        if (Leader<T>(row, tiles.scores.classes).index == truth && selected) add(0);
      });
    });
  }
};

}  // namespace lt::cuda
