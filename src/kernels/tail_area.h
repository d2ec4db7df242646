#pragma once

#include <utility>

#include "kernels/log_density.h"

// The incomplete gamma and beta functions, as logarithms, so that no tail underflows.
namespace lt::special {

// The area on one side of a point. That side is the one that can be had with no cancellation.
template <typename T>
struct TailArea {
  T log_area;
  bool upper;

  [[nodiscard]] T log_of(bool upper_side) const {
    if (upper_side == upper) return log_area;
    if (!(log_area < 0)) return std::isnan(value_of(log_area)) ? kNaN : -kInfinity;
    return log_area < -1 ? log1p(-exp(log_area)) : log(-expm1(log_area));
  }
};

// first + a1 / (b1 + a2 / (b2 + ...)), where term(m) gives am and bm. It is summed as a series,
// whose terms die away in the slope too, even where the fraction itself ends.
template <typename T, typename Term>
T continued_fraction(T first, const Term& term) {
  constexpr int kMostTerms = 10000;
  constexpr double kPrecision = 1e-16;
  const auto [a1, b1] = term(1);
  T ratio = 1 / b1;
  T step = a1 * ratio;
  T sum = first + step;
  for (int m = 2; m < kMostTerms; ++m) {
    const auto [a, b] = term(m);
    const T next = 1 / (b + a * ratio);
    step = -(a * ratio) * next * step;
    ratio = next;
    sum = sum + step;
    const bool goes_on = std::abs(value_of(step)) > kPrecision * std::abs(value_of(sum)) ||
                         std::abs(slope_of(step)) > kPrecision * std::abs(slope_of(sum));
    if (!goes_on) break;
  }
  return sum;
}

// Near the centre, the fractions take ever more terms as the shapes grow. From this shape on, and
// within this many standard deviations, the saddlepoint formula is good to 1e-10.
inline constexpr double kHugeShape = 1e6;
inline constexpr double kCentre = 3;

// g such that 2 (d - log1p(d)) = d^2 (1 + d g), for a small d.
template <typename T>
T skew_series(T d) {
  return -2. / 3 + d * (1. / 2 + d * (-2. / 5 + d * (1. / 3 - d * (2. / 7))));
}

// Lugannani and Rice's formula, at `u` standard deviations, where twice the deviance is
// u^2 (1 + u skew).
template <typename T>
TailArea<T> saddlepoint_area(T u, T skew) {
  const T root = sqrt(1 + u * skew);
  const T w = u * root;
  const T density = exp(-0.5 * w * w - kLogRootTwoPi);
  return {log(0.5 * erfc(-w / std::numbers::sqrt2) - density * skew / (root * (1 + root))), false};
}

template <typename T>
TailArea<T> gamma_area(T a, const Positive<T>& at) {
  const T x = at.x;
  if (!(0 < a && a < kInfinity) || std::isnan(value_of(at.log_x))) return {kNaN, false};
  if (value_of(at.log_x) == -kInfinity) return {-kInfinity, false};
  if (value_of(x) == kInfinity) return {-kInfinity, true};
  const T gap = x - a;
  if (kHugeShape < a && std::abs(value_of(gap / sqrt(a))) < kCentre) {
    return saddlepoint_area(gap / sqrt(a), skew_series(gap / a) / sqrt(a));
  }
  if (1 < gap) {
    const auto term = [&](double m) { return std::pair<T, T>(m * (a - m), gap + (2 * m + 1)); };
    return {gamma_front(a, at) - log(continued_fraction(gap + 1, term)), true};
  }
  const auto term = [&](double m) {
    const T part = x / (a + (2 * m - 1));
    return std::pair<T, T>((a + (m - 1)) * m * part * part,
                           m + m * part + (a + m) / (a + (2 * m + 1)) * (2 * m + 1 - gap));
  };
  return {gamma_front(a, at) - log(continued_fraction(a / (a + 1) * (1 - gap), term)), false};
}

// The fraction is DiDonato and Morris's, which stays accurate when one shape dwarfs the other.
template <typename T>
T beta_log_lower_area(T a, T b, const Share<T>& at) {
  const T gap = b * at.x - a * at.y;
  const auto term = [&](double m) {
    const T part = at.x / (a + (2 * m - 1));
    const T rest = m * ((b - m) * part);
    return std::pair<T, T>((a + (m - 1)) * ((a + b + (m - 1)) * part) * rest,
                           m + rest + (a + m) / (a + (2 * m + 1)) * (1 - gap + m * (1 + at.y)));
  };
  return beta_front(a, b, at) - log(continued_fraction(a / (a + 1) * (1 - gap), term));
}

// With a = 0, all the mass is at 0, as for a count that has no trials left.
template <typename T>
TailArea<T> beta_area(T a, T b, T logit) {
  if (value_of(a) == 0) return {-kInfinity, true};
  if (!(0 < a && 0 < b && a + b < kInfinity) || std::isnan(value_of(logit))) return {kNaN, false};
  if (std::isinf(value_of(logit))) return {-kInfinity, 0 < logit};
  const auto at = Share<T>::of_logit(logit);
  const T gap = b * at.x - a * at.y;
  if (kHugeShape < a && kHugeShape < b) {
    const T n = a + b;
    const T spread = sqrt(a / n * b);
    if (std::abs(value_of(gap / spread)) < kCentre) {
      const T skew = skew_series(gap / a) * (b / n) / a - skew_series(-gap / b) * (a / n) / b;
      return saddlepoint_area(gap / spread, spread * skew);
    }
  }
  if (at.y - at.x < gap) return {beta_log_lower_area(b, a, at.flipped()), true};
  return {beta_log_lower_area(a, b, at), false};
}

}  // namespace lt::special
