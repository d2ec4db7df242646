#pragma once

#include <algorithm>

#include "kernels/log_density.h"

// The entropies of counts, which have no closed form. T is double or Dual.
namespace lt::special {

// Sums over all counts up to `most` that matter. `skew` is the third cumulant over the variance,
// and gives the first correction to the normal entropy, which serves for a wide distribution.
template <typename T, typename LogMass>
T count_entropy(double mean, T variance, T skew, double most, const LogMass& log_mass) {
  if (!(0 < variance)) return value_of(variance) == 0 ? 0 : kNaN;
  if (1e5 < variance)
    return 0.5 * log(variance) + (kLogRootTwoPi + 0.5) - skew * skew / (12 * variance);
  const double reach = 10 * sqrt(value_of(variance)) + 30;
  const double first = std::max(0.0, std::floor(mean - reach));
  const auto terms = static_cast<int>(std::min(most, mean + reach) - first);
  T sum = 0;
  for (int i = 0; i <= terms; ++i) {
    const T term = log_mass(first + i);
    sum = sum - exp(term) * term;
  }
  return sum;
}

template <typename T>
T poisson_entropy(T rate) {
  const Positive<T> at{rate, log(rate)};
  const auto log_mass = [&](double k) { return k == 0 ? -rate : gamma_front<T>(k, at) - log(k); };
  return count_entropy<T>(value_of(rate), rate, 1, kInfinity, log_mass);
}

template <typename T>
T binomial_entropy(double trials, T logit) {
  if (std::isinf(value_of(logit))) return 0;
  const auto at = Share<T>::of_logit(logit < 0 ? logit : -logit);
  const auto log_mass = [&](double k) {
    if (k == 0) return trials * at.log_y;
    return beta_front<T>(k, trials - k + 1, at) - at.log_y - log(k);
  };
  return count_entropy(trials * value_of(at.x), trials * at.x * at.y, at.y - at.x, trials,
                       log_mass);
}

}  // namespace lt::special
