#pragma once

#include "kernels/ctc.h"

// The CTC loss and its gradient, as in cpu/ctc.h. Threads stride over a target's positions, so no
// length is special. Each sum has a fixed order, and none is atomic.
namespace lt::cuda {

// One block walks a whole target, so a long one is worth a larger block than usual.
inline constexpr int kCtcThreads = 512;

// Combines the values of each `lanes` neighbouring threads, and gives all of them the result. It
// takes a V of shared memory for each thread.
template <typename V>
LT_DEVICE V across_lanes(const auto& t, int lanes, V value, const auto& combine) {
  V* cells = reinterpret_cast<V*>(t.shared) + t.index;
  const int lane = t.index % lanes;
  *cells = value;
  t.sync();
  for (int left = lanes; left > 1; left = (left + 1) / 2) {
    if (lane < left / 2) *cells = combine(*cells, cells[(left + 1) / 2]);
    t.sync();
  }
  const V result = cells[-lane];
  t.sync();
  return result;
}

// Finds each frame's level, samples x time. For the gradient, it also writes the part that is not
// the lattice's. `lanes` threads share a frame.
template <typename T>
struct CtcLevels {
  ctc::Problem<T> problem;
  ctc::Gradient<T> gradient;  // null for the loss
  ctc::Level<T>* levels;
  int lanes;

  LT_DEVICE void operator()(const auto& t) const {
    const std::int64_t samples = problem.targets.samples;
    const std::int64_t count = samples * problem.time;
    for (std::int64_t first = block_start(t); first / lanes < count; first += grid_size(t)) {
      // Threads past the end go along with the last frame as far as the barriers.
      const std::int64_t own = (first + t.index) / lanes;
      const std::int64_t i = own < count ? own : count - 1;
      visit(t, i / samples, i % samples, own < count);
    }
  }

  LT_DEVICE void visit(const auto& t, std::int64_t frame, std::int64_t sample, bool writes) const {
    const ctc::Target target = problem.targets[sample];
    const T* scores = problem.scores.at(frame, sample);
    const bool used = frame < target.frames;
    const std::int64_t classes = used ? problem.classes : 0;
    const int lane = t.index % lanes;
    const auto higher = [](T a, T b) { return ctc::higher(a, b); };

    T best = -ctc::kInfinity<T>;
    for (int group = lane; group <= target.groups; group += lanes) {
      best = higher(best, scores[target.classes[group]]);
    }
    best = across_lanes(t, lanes, best, higher);
    T top = -ctc::kInfinity<T>;
    T total = 0;
    if (problem.softmax) {
      for (std::int64_t c = lane; c < classes; c += lanes) top = higher(top, scores[c]);
      top = across_lanes(t, lanes, top, higher);
      for (std::int64_t c = lane; c < classes; c += lanes) total += std::exp(scores[c] - top);
      total = across_lanes(t, lanes, total, [](T a, T b) { return a + b; });
    }
    if (!writes) return;
    if (lane == 0) {
      levels[sample * problem.time + frame] =
          ctc::level_of(best, problem.softmax ? double{top} + std::log(total) : 0.0);
    }
    if (gradient.out.data == nullptr) return;
    const T factor = used ? gradient.factor(sample) : T{0};
    const bool softmax = problem.softmax && ctc::needs_lattice(factor);
    const T scale = factor / total;
    T* out = gradient.out.at(frame, sample);
    for (std::int64_t c = lane; c < problem.classes; c += lanes) {
      out[c] = softmax ? scale * std::exp(scores[c] - top) : std::isnan(factor) ? factor : T{0};
    }
  }
};

// How a block walks through a sample's frames, in two rows that take turns.
template <typename T>
struct CtcWalker {
  using Row = ctc::Row<T>;

  ctc::Problem<T> problem;
  const ctc::Level<T>* levels;
  T* spare;  // two rows for each block, or null if they fit in its shared memory

  [[nodiscard]] LT_DEVICE Row rows_at(T* data) const {
    return {data, Row::stride_for(problem.targets.longest)};
  }

  [[nodiscard]] LT_DEVICE Row own_rows(const auto& t) const {
    return spare == nullptr ? rows_at(reinterpret_cast<T*>(t.shared)) : rows_at(spare)[2 * t.block];
  }

  // The same thread has a position in every row, from copy() to copy().
  LT_DEVICE static void copy(const auto& t, const ctc::Walk<T>& walk, Row from, Row to) {
    for (int i = t.index; i <= walk.target.length; i += t.threads) {
      to.set_blank(i, from.blank(i));
      to.set_label(walk.ahead(i), from.label(walk.ahead(i)));
    }
  }

  // Makes the first of the block's rows that of `start`, or with none the walk's beginning.
  LT_DEVICE void begin(const auto& t, const ctc::Walk<T>& walk, Row start) const {
    const Row rows = own_rows(t);
    t.sync();
    if (start.data != nullptr) {
      copy(t, walk, start, rows);
    } else {
      for (int i = t.index; i <= walk.target.length; i += t.threads) walk.begin(rows, i);
    }
    const int edge = walk.backwards * (walk.target.length + 1);
    for (int turn = t.index; turn < 2; turn += t.threads) rows[turn].set_label(edge, {});
    t.sync();
  }

  // Walks over `count` frames from `frame` on. visit(step, i, paths) sees each position, and
  // after(step, row) the thread's own positions of each row.
  LT_DEVICE void run(const auto& t, const ctc::Walk<T>& walk, std::int64_t sample, int frame,
                     int count, const auto& visit, const auto& after) const {
    if (count == 0) return;
    const ctc::Target& target = walk.target;
    const auto label_at = [&](int i) {
      return i <= target.length ? target.labels[walk.ahead(i)] : target.blank;
    };
    const ctc::Level<T>* level = levels + sample * problem.time + frame;
    const T* scores = problem.scores.at(frame, sample);
    const int direction = 1 - 2 * walk.backwards;
    // Each step loads what the next one begins with, and so does not wait for it.
    const int first_label = label_at(t.index);
    T next_shift = level->shift;
    T next_blank = scores[target.blank];
    T next_score = scores[first_label];
    for (int step = 0; step < count; ++step) {
      const T* now = scores;
      const T shift = next_shift;
      const ctc::Wide<T> blank = ctc::wide_exp(next_blank - shift);
      T score = next_score;
      if (step + 1 < count) {
        level += direction;
        scores += direction * problem.scores.time_stride;
        next_shift = level->shift;
        next_blank = scores[target.blank];
        next_score = scores[first_label];
      }
      const Row from = own_rows(t)[step % 2];
      const Row to = own_rows(t)[1 - step % 2];
      int label = first_label;
      for (int i = t.index; i <= target.length; i += t.threads) {
        const T shifted = label == target.blank ? -ctc::kInfinity<T> : score - shift;
        if (i + t.threads <= target.length) {
          label = label_at(i + t.threads);
          score = now[label];
        }
        const auto paths = walk.arriving(from, i);
        walk.emit(to, i, paths, blank, shifted);
        visit(step, i, paths);
      }
      after(step, to);
      t.sync();
    }
  }
};

// A block for each sample. `impossible`, unless it is null, is set to 1 where the loss is Inf.
template <typename T>
struct CtcLoss {
  static constexpr int kMostThreads = kCtcThreads;

  CtcWalker<T> walker;
  T* loss;
  std::int64_t* impossible;

  LT_DEVICE void operator()(const auto& t) const {
    const ctc::Problem<T>& problem = walker.problem;
    for (std::int64_t sample = t.block; sample < problem.targets.samples; sample += t.blocks) {
      const ctc::Walk<T> walk{problem.targets[sample], 0};
      const int frames = walk.target.frames;
      double offsets = 0;
      for (int frame = t.index; frame < frames; frame += t.threads) {
        offsets += walker.levels[sample * problem.time + frame].offset;
      }
      offsets = across_lanes(t, t.threads, offsets, [](double a, double b) { return a + b; });
      walker.begin(t, walk, {});
      const auto nothing = [](auto...) {};
      walker.run(t, walk, sample, 0, frames, nothing, nothing);
      if (t.index == 0) {
        loss[sample] = ctc::loss_of(walker.own_rows(t)[frames % 2], walk.target, offsets);
        if (impossible != nullptr && loss[sample] == ctc::kInfinity<T>) impossible[sample] = 1;
      }
      t.sync();
    }
  }
};

// The frames are cut into segments. For each sample, direction and segment, `data` has the row with
// which the walk enters that segment, unless it begins there.
template <typename T>
struct CtcSegments {
  T* data;
  int span, count;

  [[nodiscard]] LT_DEVICE int last(const ctc::Target& target) const {
    return (target.frames - 1) / span;
  }

  [[nodiscard]] LT_DEVICE ctc::Row<T> entry(const CtcWalker<T>& walker, std::int64_t sample,
                                            const ctc::Walk<T>& walk, int segment) const {
    if (segment == walk.backwards * last(walk.target)) return {};
    return walker.rows_at(data)[(2 * sample + walk.backwards) * count + segment];
  }
};

// A block for each sample and direction finds the rows that enter the segments.
template <typename T>
struct CtcEntries {
  static constexpr int kMostThreads = kCtcThreads;

  CtcWalker<T> walker;
  CtcSegments<T> segments;
  ctc::Gradient<T> gradient;

  LT_DEVICE void operator()(const auto& t) const {
    const ctc::Targets& targets = walker.problem.targets;
    for (std::int64_t item = t.block; item < 2 * targets.samples; item += t.blocks) {
      const std::int64_t sample = item / 2;
      const ctc::Walk<T> walk{targets[sample], static_cast<int>(item % 2)};
      const int frames = walk.target.frames;
      if (frames <= segments.span || !ctc::needs_lattice(gradient.factor(sample))) continue;
      const int last = segments.last(walk.target);
      const bool back = walk.backwards == 1;
      // The segment that comes next, and the step that is the last before it.
      int segment = back ? last - 1 : 1;
      int due = (back ? frames - last * segments.span : segments.span) - 1;
      walker.begin(t, walk, {});
      walker.run(
          t, walk, sample, back ? frames - 1 : 0, due + 1 + (last - 1) * segments.span,
          [](auto...) {},
          [&](int step, ctc::Row<T> row) {
            if (step != due) return;
            walker.copy(t, walk, row, segments.entry(walker, sample, walk, segment));
            segment += back ? -1 : 1;
            due += segments.span;
          });
    }
  }
};

// A block for each sample and segment walks it both ways, and takes from the gradient each class's
// share of the paths. `lattice` has a segment's rows for each block.
template <typename T>
struct CtcShares {
  static constexpr int kMostThreads = kCtcThreads;

  using Row = ctc::Row<T>;

  CtcWalker<T> walker;
  CtcSegments<T> segments;
  ctc::Gradient<T> gradient;
  T* lattice;

  LT_DEVICE void operator()(const auto& t) const {
    const ctc::Targets& targets = walker.problem.targets;
    const Row rows = walker.rows_at(lattice)[t.block * segments.span];
    for (std::int64_t item = t.block; item < targets.samples * segments.count; item += t.blocks) {
      const std::int64_t sample = item % targets.samples;
      const auto segment = static_cast<int>(item / targets.samples);
      const ctc::Target target = targets[sample];
      const int first = segment * segments.span;
      const int left = target.frames - first;
      const int count = left < segments.span ? left : segments.span;
      if (count <= 0 || !ctc::needs_lattice(gradient.factor(sample))) continue;

      const auto nothing = [](auto...) {};
      const ctc::Walk<T> forward{target, 0};
      walker.begin(t, forward, segments.entry(walker, sample, forward, segment));
      walker.run(t, forward, sample, first, count, nothing, [&](int step, Row row) {
        walker.copy(t, forward, row, rows[step]);
        if (t.index == 0) rows[step].set_label(0, {});
      });
      const ctc::Walk<T> backward{target, 1};
      walker.begin(t, backward, segments.entry(walker, sample, backward, segment));
      walker.run(
          t, backward, sample, first + count - 1, count,
          [&](int step, int i, auto paths) { backward.weigh(rows[count - 1 - step], i, paths); },
          nothing);
      subtract(t, target, rows, count, sample, first);
    }
  }

  // A label's sum goes in the place of its first weight. The blanks' goes in that of their first,
  // and the frame's total in that of the label 0, which no path goes through.
  LT_DEVICE void subtract(const auto& t, const ctc::Target& target, Row rows, int count,
                          std::int64_t sample, int first) const {
    const std::int64_t groups = target.groups + 1;
    const auto place = [&](int group) {
      return group == target.groups ? 0 : 2 * rows.stride + target.order[target.starts[group]];
    };
    for (std::int64_t i = t.index; i < count * groups; i += t.threads) {
      const Row row = rows[i % count];
      const auto group = static_cast<int>(i / count);
      ctc::Wide<T> sum;
      if (group == target.groups) {
        for (int j = 0; j <= target.length; ++j) sum = sum + row.blank(j);
      } else {
        for (int j = target.starts[group]; j < target.starts[group + 1]; ++j) {
          sum = sum + row.label(target.order[j]);
        }
      }
      row.set_blank(place(group), sum);
    }
    t.sync();
    for (int i = t.index; i < count; i += t.threads) {
      ctc::Wide<T> total;
      for (int group = 0; group < groups; ++group) total = total + rows[i].blank(place(group));
      rows[i].set_label(0, total);
    }
    t.sync();
    const T factor = gradient.factor(sample);
    for (std::int64_t i = t.index; i < count * groups; i += t.threads) {
      const Row row = rows[i / groups];
      const auto group = static_cast<int>(i % groups);
      const ctc::Wide<T> total = row.label(0);
      const T share = ctc::relative_to(row.blank(place(group)), total.exponent) / total.mantissa;
      gradient.out.at(first + i / groups, sample)[target.classes[group]] -= factor * share;
    }
  }
};

}  // namespace lt::cuda
