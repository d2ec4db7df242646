#pragma once

#include <cmath>

namespace lt {

struct AdamwSettings {
  double lr, beta1, beta2, eps, weight_decay;
  double step;  // counted from 1
};

// The settings as the update of one element uses them.
template <typename T>
struct AdamwRates {
  explicit AdamwRates(const AdamwSettings& s)
      : decay(static_cast<T>(1 - s.lr * s.weight_decay)),
        first(static_cast<T>(1 - s.beta1)),
        second(static_cast<T>(1 - s.beta2)),
        step_size(static_cast<T>(s.lr / (1 - std::pow(s.beta1, s.step)))),
        unbias(static_cast<T>(1 / (1 - std::pow(s.beta2, s.step)))),
        eps(static_cast<T>(s.eps)) {}

  T decay, first, second, step_size, unbias, eps;
};

}  // namespace lt
