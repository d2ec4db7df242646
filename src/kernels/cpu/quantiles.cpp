#include "kernels/cpu/quantiles.h"

#include <algorithm>

#include "kernels/tail_area.h"

namespace lt::special {
namespace {

// The root of a rising function, which gives its value and its derivative. Newton's steps are held
// to a growing reach until the root is bracketed, and then give way to bisection if they stall.
template <typename Function>
double root_of(const Function& function, double t) {
  constexpr int kMostSteps = 700;
  double low = -kInfinity;
  double high = kInfinity;
  double reach = 1;
  double last = kInfinity;
  for (int i = 0; i < kMostSteps && std::isfinite(t); ++i) {
    const auto [value, derivative] = function(t);
    if (std::isnan(value)) return kNaN;
    (value < 0 ? low : high) = t;
    const double precision = 1e-11 * std::max(1.0, std::abs(t));
    double step = -value / derivative;
    if (std::abs(step) <= precision && std::abs(value) < 0.01) return t + step;
    if (high - low <= 1e-4 * precision) break;
    const bool inside = low < t + step && t + step < high;
    if (std::isinf(high - low)) {
      if (!inside || std::abs(step) > reach) step = value < 0 ? reach : -reach;
      reach *= 4;
    } else if (!inside || std::abs(step) > last / 2) {
      step = low + (high - low) / 2 - t;
    }
    last = std::abs(step);
    t += step;
  }
  return t;
}

bool is_probability(double p) { return p >= 0 && p <= 1; }

// The point with the area `p` on one side. area(t) is a TailArea, moving(t) the same with the
// slopes of the shapes, and front(t) the log density.
Dual quantile(const auto& area, const auto& moving, const auto& front, double mode, Dual p,
              bool upper) {
  if (!is_probability(p.value)) return {kNaN, kNaN};
  if (p.value > 0.5) {
    p = 1 - p;
    upper = !upper;
  }
  const double sign = upper ? -1 : 1;
  if (p.value == 0) return -sign * kInfinity;
  const Dual target = log(p);
  const auto miss = [&](double t) {
    const double found = area(t).log_of(upper);
    return std::pair(sign * (found - target.value), exp(front(t) - found));
  };
  const double t = root_of(miss, mode);
  if (!std::isfinite(t)) return t;
  const Dual found = moving(t).log_of(upper);
  return {t, sign * (target.slope - found.slope) * exp(found.value - front(t))};
}

template <typename Cdf>
double least_count(const Cdf& cdf, double mean, double most, double p) {
  if (!is_probability(p) || std::isnan(mean) || mean < 0) return kNaN;
  double low = -1;
  double high = std::min(std::ceil(mean), most);
  while (high < most && cdf(high) < p) {
    low = high;
    high = std::min(2 * high + 1, most);
  }
  for (;;) {
    const double middle = std::floor(low + (high - low) / 2);
    if (std::isnan(middle) || middle <= low || middle >= high) return high;
    (cdf(middle) < p ? low : high) = middle;
  }
}

template <typename T>
Positive<T> at_log(double t) {
  return {exp(t), t};
}

}  // namespace

Dual gamma_log_quantile(Dual a, Dual p, bool upper) {
  return quantile([&](double t) { return gamma_area(a.value, at_log<double>(t)); },
                  [&](double t) { return gamma_area(a, at_log<Dual>(t)); },
                  [&](double t) { return gamma_front(a.value, at_log<double>(t)); }, log(a.value),
                  p, upper);
}

Dual beta_logit_quantile(Dual a, Dual b, Dual p) {
  return quantile(
      [&](double t) { return beta_area(a.value, b.value, t); },
      [&](double t) { return beta_area<Dual>(a, b, t); },
      [&](double t) { return beta_front(a.value, b.value, Share<double>::of_logit(t)); },
      log(a.value) - log(b.value), p, false);
}

double gamma_log_drift(Dual a, double log_x) {
  if (!std::isfinite(log_x)) return 0;
  const auto [area, upper] = gamma_area(a, at_log<Dual>(log_x));
  const double rate = area.slope * exp(area.value - gamma_front(a.value, at_log<double>(log_x)));
  return upper ? rate : -rate;
}

double poisson_quantile(double rate, double p) {
  const Positive<double> at{rate, log(rate)};
  const auto cdf = [&](double k) { return exp(gamma_area(k + 1, at).log_of(true)); };
  return least_count(cdf, rate, kInfinity, p);
}

double binomial_quantile(double trials, double logit, double p) {
  const auto cdf = [&](double k) {
    return exp(beta_area(trials - k, k + 1, -logit).log_of(false));
  };
  return least_count(cdf, trials / (1 + exp(-logit)), trials, p);
}

double negative_binomial_quantile(double failures, double logit, double p) {
  const auto cdf = [&](double k) { return exp(beta_area(failures, k + 1, -logit).log_of(false)); };
  return least_count(cdf, failures * exp(logit), kInfinity, p);
}

}  // namespace lt::special
