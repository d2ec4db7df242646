#pragma once

#include <cmath>
#include <numbers>

// Numbers that carry a derivative, so that one source gives a special function and its slopes.
namespace lt::special {

using std::erfc, std::exp, std::expm1, std::log, std::log1p, std::sqrt;

struct Dual {
  double value, slope;

  // NOLINTNEXTLINE(google-explicit-constructor): a constant is a number with no slope.
  constexpr Dual(double value = 0, double slope = 0) : value(value), slope(slope) {}
};

constexpr double value_of(double x) { return x; }
constexpr double value_of(Dual x) { return x.value; }
constexpr double slope_of(double /*unused*/) { return 0; }
constexpr double slope_of(Dual x) { return x.slope; }

constexpr Dual operator-(Dual x) { return {-x.value, -x.slope}; }
constexpr Dual operator+(Dual x, Dual y) { return {x.value + y.value, x.slope + y.slope}; }
constexpr Dual operator-(Dual x, Dual y) { return x + -y; }
constexpr Dual operator*(Dual x, Dual y) {
  return {x.value * y.value, x.slope * y.value + x.value * y.slope};
}
constexpr Dual operator/(Dual x, Dual y) {
  const double ratio = x.value / y.value;
  return {ratio, (x.slope - ratio * y.slope) / y.value};
}
constexpr bool operator<(Dual x, Dual y) { return x.value < y.value; }

// A function of `x`, from its value and its derivative there. A constant stays one at a pole.
constexpr Dual chained(Dual x, double value, double derivative) {
  return {value, x.slope == 0 ? 0 : x.slope * derivative};
}

inline Dual exp(Dual x) { return chained(x, exp(x.value), exp(x.value)); }
inline Dual expm1(Dual x) { return chained(x, expm1(x.value), exp(x.value)); }
inline Dual log(Dual x) { return chained(x, log(x.value), 1 / x.value); }
inline Dual log1p(Dual x) { return chained(x, log1p(x.value), 1 / (1 + x.value)); }
inline Dual sqrt(Dual x) { return chained(x, sqrt(x.value), 0.5 / sqrt(x.value)); }
inline Dual erfc(Dual x) {
  return chained(x, erfc(x.value), -2 * std::numbers::inv_sqrtpi * exp(-x.value * x.value));
}

}  // namespace lt::special
