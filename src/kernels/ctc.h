#pragma once

#include <bit>
#include <limits>
#include <numbers>

#include "kernels/cuda/thread.h"

// The element logic of connectionist temporal classification, for the CPU and the GPU.
//
// The lattice holds probabilities, each with an exponent of its own. Their logarithms would lose a
// digit for each tenfold of the loss, and one scale for a whole frame would flush the very states
// that later frames favour.
namespace lt::ctc {

template <typename T>
inline constexpr T kInfinity = std::numeric_limits<T>::infinity();

template <typename T>
struct Format {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  static constexpr Bits kFraction = std::numeric_limits<T>::digits - 1;
  static constexpr Bits kBias = std::numeric_limits<T>::max_exponent - 1;
  // A sum with this is rounded to a whole number, which can be read from its lowest bits.
  static constexpr T kRounder = static_cast<T>(Bits{3} << (kFraction - 1));
  // The power of 2 below which a term does not count beside 1.
  static constexpr T kNegligible = sizeof(T) == 4 ? -64 : -512;
};

// On the CPU, only a choice made of bit operations is sure to be vectorised.
template <typename T>
LT_DEVICE T pick(bool first, T a, T b) {
#ifdef __CUDACC__
  return first ? a : b;
#else
  using Bits = Format<T>::Bits;
  const Bits mask = Bits{0} - static_cast<Bits>(first);
  return std::bit_cast<T>((std::bit_cast<Bits>(a) & mask) | (std::bit_cast<Bits>(b) & ~mask));
#endif
}

// 2^n for a small whole n. It is 0 if that is negligible, or if n is NaN.
template <typename T>
LT_DEVICE T power_of_two(T n) {
  using F = Format<T>;
  const auto bits = std::bit_cast<typename F::Bits>(n + F::kRounder);
  return pick(n > F::kNegligible, std::bit_cast<T>((bits + F::kBias) << F::kFraction), T{0});
}

// mantissa * 2^exponent. The mantissa is positive and moderate, and the exponent is whole, or -Inf
// for 0. A float's exponent is exact up to a loss of 10 million.
template <typename T>
struct Wide {
  T mantissa = 1;
  T exponent = -kInfinity<T>;
};

template <typename T>
LT_DEVICE Wide<T> operator+(Wide<T> a, Wide<T> b) {
  const bool first = a.exponent > b.exponent;
  const T scale = power_of_two(-std::abs(a.exponent - b.exponent));
  return {pick(first, a.mantissa, b.mantissa) + scale * pick(first, b.mantissa, a.mantissa),
          pick(first, a.exponent, b.exponent)};
}

template <typename T>
LT_DEVICE Wide<T> operator*(Wide<T> a, Wide<T> b) {
  return {a.mantissa * b.mantissa, a.exponent + b.exponent};
}

// The same number, with a mantissa from 1 to 2.
template <typename T>
LT_DEVICE Wide<T> normalised(Wide<T> x) {
  using F = Format<T>;
  using Bits = F::Bits;
  const auto bits = std::bit_cast<Bits>(x.mantissa);
  const T biased = std::bit_cast<T>(bits >> F::kFraction | std::bit_cast<Bits>(F::kRounder));
  const Bits fraction = bits & ((Bits{1} << F::kFraction) - 1);
  return {std::bit_cast<T>(fraction | F::kBias << F::kFraction),
          x.exponent + (biased - (F::kRounder + static_cast<T>(F::kBias)))};
}

// x / 2^top, where `top` is no less than its exponent.
template <typename T>
LT_DEVICE T relative_to(Wide<T> x, T top) {
  return x.mantissa * power_of_two(x.exponent - top);
}

// The terms of exp(x) from the power kPower on, over the first of them.
template <int kPower, typename T>
LT_DEVICE T exp_series(T x) {
  if constexpr (kPower == (sizeof(T) == 4 ? 7 : 13)) {
    return 1;
  } else {
    return 1 + x * (T{1} / (kPower + 1)) * exp_series<kPower + 1>(x);
  }
}

template <typename T>
LT_DEVICE Wide<T> wide_exp(T x) {
  const T power = x * std::numbers::log2e_v<T>;
  const T whole = (power + Format<T>::kRounder) - Format<T>::kRounder;
  const T rest = power - whole;
  return {exp_series<0>(pick(std::abs(rest) < 1, rest, T{0}) * std::numbers::ln2_v<T>), whole};
}

// One sample's target. Position i is a blank, between labels[i] and labels[i + 1].
struct Target {
  int frames, length, blank;
  // From 1 to `length`. Before them, and after them up to width_for(length), stands the blank.
  const int* labels;
  // The indices of `labels`, in `groups` of one class each. Group g begins at starts[g], and is of
  // classes[g]. After the last of those stands the blank.
  int groups;
  const int* order;
  const int* starts;
  const int* classes;
};

// The positions of a target, with enough more to fill the last vector.
constexpr int width_for(int length) { return (length + 16) / 16 * 16; }

// The targets of a batch, a row of `table` for each. See ctc_targets.h.
struct Targets {
  static constexpr int kHeader = 3;

  const int* table;
  std::int64_t samples;
  int longest, blank;

  [[nodiscard]] constexpr std::int64_t part() const { return width_for(longest) + 1; }
  [[nodiscard]] constexpr std::int64_t row_size() const { return kHeader + 4 * part(); }

  LT_DEVICE Target operator[](std::int64_t sample) const {
    const int* row = table + sample * row_size();
    const int* labels = row + kHeader;
    return {row[0],
            row[1],
            blank,
            labels,
            row[2],
            labels + part(),
            labels + 2 * part(),
            labels + 3 * part()};
  }
};

// Time x samples x classes. The classes of a frame lie side by side.
template <typename T>
struct Frames {
  T* data;
  std::int64_t time_stride, sample_stride;

  [[nodiscard]] LT_DEVICE T* at(std::int64_t frame, std::int64_t sample) const {
    return data + frame * time_stride + sample * sample_stride;
  }
};

// The lattice sees a frame's scores less `shift`, the best of those that the target uses. Their
// logarithms of probability are `offset` more than that. Both are NaN if one is NaN or Inf.
template <typename T>
struct Level {
  T shift;
  double offset;
};

// A maximum that passes NaN on.
template <typename T>
LT_DEVICE T higher(T a, T b) {
  return pick(std::isnan(b), b, pick(b > a, b, a));
}

// `log_total` is what a log-softmax would take from the frame's scores, or 0 for none.
template <typename T>
LT_DEVICE Level<T> level_of(T best, double log_total) {
  const T shift = best == -kInfinity<T> ? T{0} : best + (best - best);  // NOLINT(misc-redundant-*)
  return {shift, shift - log_total};
}

// The probabilities of one frame's states. The labels are indexed as in Target.
template <typename T>
struct Row {
  T* data;
  std::int64_t stride;

  static constexpr std::int64_t stride_for(int length) { return width_for(length) + 16; }
  static constexpr std::int64_t size_for(int length) { return 4 * stride_for(length); }

  // In an array of rows.
  LT_DEVICE Row operator[](std::int64_t i) const { return {data + 4 * stride * i, stride}; }

  [[nodiscard]] LT_DEVICE Wide<T> blank(std::int64_t i) const {
    return {data[i], data[i + stride]};
  }
  [[nodiscard]] LT_DEVICE Wide<T> label(std::int64_t i) const { return blank(i + 2 * stride); }
  LT_DEVICE void set_blank(std::int64_t i, Wide<T> x) const {
    data[i] = x.mantissa;
    data[i + stride] = x.exponent;
  }
  LT_DEVICE void set_label(std::int64_t i, Wide<T> x) const { set_blank(i + 2 * stride, x); }
};

// A walk through the frames, from the first or from the last. Position i of a walk is the blank i
// and the label that the walk meets after it.
template <typename T>
struct Walk {
  struct Position {
    Wide<T> blank, label;
  };

  Target target;
  int backwards;  // 0 or 1

  [[nodiscard]] LT_DEVICE std::int64_t ahead(std::int64_t i) const { return i + 1 - backwards; }
  [[nodiscard]] LT_DEVICE std::int64_t behind(std::int64_t i) const { return i + backwards; }

  // Before any frame, all is in the blank at which the walk begins.
  LT_DEVICE void begin(Row<T> row, std::int64_t i) const {
    row.set_blank(i, {1, i == (backwards == 1 ? target.length : 0) ? T{0} : -kInfinity<T>});
    row.set_label(ahead(i), {});
  }

  // The paths that reach position i from the frame before, whose states are `row`.
  [[nodiscard]] LT_DEVICE Position arriving(Row<T> row, std::int64_t i) const {
    const Wide<T> blank = row.blank(i);
    const Wide<T> either = blank + row.label(behind(i));
    // Only a blank keeps two equal labels apart.
    const bool skips = target.labels[i] != target.labels[i + 1];
    const Wide<T> entering = {pick(skips, either.mantissa, blank.mantissa),
                              pick(skips, either.exponent, blank.exponent)};
    return {either, entering + row.label(ahead(i))};
  }

  // Those paths emit the blank, or the label, whose shifted score is -Inf past the target's ends.
  LT_DEVICE void emit(Row<T> row, std::int64_t i, Position paths, Wide<T> blank, T score) const {
    row.set_blank(i, normalised(paths.blank * blank));
    row.set_label(ahead(i), normalised(paths.label * wide_exp(score)));
  }

  // Going backwards, turns the forward walk's states into the weights of the paths through them.
  LT_DEVICE void weigh(Row<T> forward, std::int64_t i, Position paths) const {
    forward.set_blank(i, forward.blank(i) * paths.blank);
    forward.set_label(i, forward.label(i) * paths.label);
  }
};

// From the forward walk's last row, and the sum of the frames' offsets.
template <typename T>
LT_DEVICE T loss_of(Row<T> last, const Target& target, double offsets) {
  const Wide<T> all = last.blank(target.length) + last.label(target.length);
  const double logarithm = std::log(double{all.mantissa}) + all.exponent * std::numbers::ln2;
  return static_cast<T>(0 - (logarithm + offsets));
}

// What multiplies a sample's gradient. A loss that is not finite has none, but where nothing
// depends on it, it does no harm.
template <typename T>
LT_DEVICE T factor_of(T loss, T loss_grad) {
  return loss_grad == 0 || std::isfinite(loss) ? loss_grad : std::numeric_limits<T>::quiet_NaN();
}

template <typename T>
LT_DEVICE bool needs_lattice(T factor) {
  return factor != 0 && !std::isnan(factor);
}

// A batch as the kernels get it.
template <typename T>
struct Problem {
  Frames<const T> scores;
  std::int64_t time, classes;
  Targets targets;
  bool softmax;  // whether the scores have yet to go through a log-softmax
};

// What the gradient takes beside that, and where it goes.
template <typename T>
struct Gradient {
  const T* loss;
  const T* loss_grad;
  Frames<T> out;

  [[nodiscard]] LT_DEVICE T factor(std::int64_t sample) const {
    return factor_of(loss[sample], loss_grad[sample]);
  }
};

}  // namespace lt::ctc
