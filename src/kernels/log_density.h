#pragma once

#include <limits>

#include "kernels/dual.h"

// The gamma and beta densities, in forms whose large terms have been cancelled on paper. T is
// double or Dual. The plain formulas lose a digit for each power of ten in a shape or a count.
namespace lt::special {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kLogRootTwoPi = 0.9189385332046727418;

// From here on, stirling_error() is exact to rounding.
inline constexpr double kLargeShape = 10;

// What Stirling's formula leaves out of log(gamma(a)).
template <typename T>
T stirling_error(T a) {
  const T inverse = 1 / a;
  T sum = 0;
  for (const double term :
       {1. / 156, -691. / 360360, 1. / 1188, -1. / 1680, 1. / 1260, -1. / 360, 1. / 12}) {
    sum = sum * inverse * inverse + term;
  }
  return sum * inverse;
}

// The C library's writes to a global variable, and has no slope.
template <typename T>
T log_gamma(T a) {
  if (a < 0) return kNaN;
  T product = 1;
  while (a < kLargeShape) {
    product = product * a;
    a = a + 1;
  }
  return (a - 0.5) * log(a) - a + kLogRootTwoPi + stirling_error(a) - log(product);
}

template <typename T>
T log_beta(T a, T b) {
  if (b < a) return log_beta(b, a);
  const T n = a + b;
  if (b < kLargeShape) return log_gamma(a) + log_gamma(b) - log_gamma(n);
  const T shared = stirling_error(b) - stirling_error(n) - (b - 0.5) * log1p(a / b);
  if (a < kLargeShape) return shared + log_gamma(a) + a - a * log(n);
  return shared + stirling_error(a) + (a - 0.5) * log(a / n) - 0.5 * log(n) + kLogRootTwoPi;
}

// k log(k / m) + m - k, given `gap` = m - k.
template <typename T>
T deviance(T k, T gap, T log_m) {
  const T d = gap / k;
  if (!(std::abs(value_of(d)) < 0.25)) return gap - k * (log_m - log(k));
  // From log1p(d) = 2 atanh(v).
  const T v = d / (2 + d);
  T sum = 0;
  for (int odd = 21; odd > 1; odd -= 2) sum = (sum + 1.0 / odd) * v * v;
  return k * v * (d - 2 * sum);
}

// A gamma variable, with its logarithm.
template <typename T>
struct Positive {
  T x, log_x;
};

// A beta variable and its complement, with their logarithms, since either may round to 1.
template <typename T>
struct Share {
  T x, y, log_x, log_y;

  static Share of_logs(T log_x, T log_y) { return {exp(log_x), exp(log_y), log_x, log_y}; }
  static Share of_logit(T z) {
    if (z < 0) return of_logs(z - log1p(exp(z)), -log1p(exp(z)));
    return of_logs(-log1p(exp(-z)), -z - log1p(exp(-z)));
  }
  [[nodiscard]] Share flipped() const { return {y, x, log_y, log_x}; }
};

// The log density of log(x): that of x^a exp(-x) / gamma(a).
template <typename T>
T gamma_front(T a, const Positive<T>& at) {
  if (a < kLargeShape) return a * at.log_x - at.x - log_gamma(a);
  return 0.5 * log(a) - kLogRootTwoPi - stirling_error(a) - deviance(a, at.x - a, at.log_x);
}

// The log density of logit(x): that of x^a y^b / beta(a, b).
template <typename T>
T beta_front(T a, T b, const Share<T>& at) {
  if (a < kLargeShape || b < kLargeShape) return a * at.log_x + b * at.log_y - log_beta(a, b);
  const T n = a + b;
  const T gap = b * at.x - a * at.y;
  return 0.5 * log(a / n * b) - kLogRootTwoPi + stirling_error(n) - stirling_error(a) -
         stirling_error(b) - deviance(a, gap, log(n) + at.log_x) -
         deviance(b, -gap, log(n) + at.log_y);
}

// The logarithm of x^power, which is 0 for a power of 0 even at x = 0.
inline double log_power(double power, double log_x) { return power == 0 ? 0 : power * log_x; }

inline double gamma_log_density(double a, double x) {
  if (x == kInfinity) return -kInfinity;
  const double log_x = log(x);
  if (a < kLargeShape || x == 0) return log_power(a - 1, log_x) - x - log_gamma(a);
  return gamma_front<double>(a, {x, log_x}) - log_x;
}

inline double beta_log_density(double a, double b, double log_x, double log_y) {
  if (a < kLargeShape || b < kLargeShape || std::isinf(log_x + log_y)) {
    return log_power(a - 1, log_x) + log_power(b - 1, log_y) - log_beta(a, b);
  }
  return beta_front(a, b, Share<double>::of_logs(log_x, log_y)) - log_x - log_y;
}

}  // namespace lt::special
