#include "kernels/cpu/variates.h"

#include <bit>

#include "base/random.h"
#include "kernels/log_density.h"

namespace lt::special {
namespace {

using std::numbers::pi;

// Counts with a mean below this are counted out, event by event.
constexpr double kFewEvents = 24;

class Variates {
 public:
  explicit Variates(double seed) : stream_(std::bit_cast<std::uint64_t>(seed)) {}

  // In (0, 1].
  double uniform() { return 1 - stream_.uniform(used_++); }
  double exponential() { return -log(uniform()); }

  double normal() {
    const double radius = sqrt(2 * exponential());
    return radius * std::cos(2 * pi * uniform());
  }

  // Marsaglia and Tsang's method, for a shape of at least 1.
  double gamma(double shape) {
    const double d = shape - 1. / 3;
    for (;;) {
      const double z = normal();
      const double y = z / (3 * sqrt(d));
      if (y <= -1) continue;
      const double growth = y * (3 + y * (3 + y));
      const double cost = d * deviance(1.0, growth, 3 * log1p(y)) - z * z / 2;
      if (exponential() >= cost) return d * (1 + y) * (1 + y) * (1 + y);
    }
  }

  // How many of `n` uniform points lie below `p`. The middle one is a beta variate, and settles
  // half of them.
  double binomial(double n, double p) {
    double count = 0;
    while (n * p > kFewEvents) {
      const double rank = std::ceil(n / 2);
      const double below = gamma(rank);
      const double middle = below / (below + gamma(n + 1 - rank));
      if (middle < p) {
        count += rank;
        n -= rank;
        p = (p - middle) / (1 - middle);
      } else {
        n = rank - 1;
        p /= middle;
      }
    }
    if (p <= 0) return count;
    const double hazard = -log1p(-p);
    for (double trial = 0;; ++count) {
      trial += std::floor(exponential() / hazard) + 1;
      if (!(trial <= n)) return count;
    }
  }

  // How many events of a unit process come within `time`. That of a late one is a gamma variate.
  double poisson(double time) {
    double count = 0;
    while (time > kFewEvents) {
      const double events = std::floor(0.875 * time);
      const double arrival = gamma(events);
      if (arrival > time) return count + binomial(events - 1, time / arrival);
      count += events;
      time -= arrival;
    }
    for (;; ++count) {
      time -= exponential();
      if (time <= 0) return count;
    }
  }

 private:
  RandomStream stream_;
  std::uint64_t used_ = 0;
};

bool is_size(double x) { return x >= 0 && x < kInfinity; }

}  // namespace

double gamma_log_variate(double shape, double seed) {
  if (!is_size(shape)) return kNaN;
  Variates variates(seed);
  if (shape >= 1) return log(variates.gamma(shape));
  const double boosted = log(variates.gamma(shape + 1));
  return shape == 0 ? -kInfinity : boosted - variates.exponential() / shape;
}

double poisson_variate(double rate, double seed) {
  if (rate == kInfinity) return rate;
  return is_size(rate) ? Variates(seed).poisson(rate) : kNaN;
}

double binomial_variate(double trials, double logit, double seed) {
  if (!is_size(trials) || std::isnan(logit)) return kNaN;
  const double n = std::floor(trials);
  const double rarer = Variates(seed).binomial(n, 1 / (1 + exp(std::abs(logit))));
  return logit > 0 ? n - rarer : rarer;
}

// By rejection, under a flat envelope or a normal one: sin(x / 2) is at least x / pi up to pi.
double von_mises_variate(double concentration, double seed) {
  if (!is_size(concentration)) return kNaN;
  Variates variates(seed);
  for (const bool flat = concentration < 0.5;;) {
    const double z = flat ? 0 : variates.normal();
    const double angle = pi * (flat ? 2 * variates.uniform() - 1 : z / (2 * sqrt(concentration)));
    const double sine = std::sin(angle / 2);
    const double cost = 2 * (concentration * sine) * sine - z * z / 2;
    if (std::abs(angle) <= pi && variates.exponential() >= cost) return angle;
  }
}

}  // namespace lt::special
