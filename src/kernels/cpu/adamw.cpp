#include "kernels/cpu/adamw.h"

#include <limits>

#include "kernels/cpu/simd.h"

namespace lt::cpu {

template <typename T>
void adamw(const AdamwRates<T>& rates, std::int64_t count, const T* weight, const T* grad,
           T* average, T* square_average, T* updated) {
  in_parallel(count, 16384, [&](std::int64_t begin, std::int64_t end) {
    const AdamwRates<T> r = rates;  // a copy, which the stores cannot alias
    constexpr T kTiny = std::numeric_limits<T>::min();
#pragma omp simd
    for (std::int64_t i = begin; i < end; ++i) {
      const T m = average[i] + r.first * (grad[i] - average[i]);
      const T v = square_average[i] + r.second * (grad[i] * grad[i] - square_average[i]);
      // The averages of a dead unit would decay into subnormal numbers, which are slow.
      average[i] = choose(std::abs(m) < kTiny, T{0}, m);
      square_average[i] = choose(v < kTiny, T{0}, v);
      // The abs() tells the compiler that sqrt() cannot set errno.
      updated[i] =
          weight[i] * r.decay - r.step_size * m / (std::sqrt(std::abs(v * r.unbias)) + r.eps);
    }
  });
}

template void adamw(const AdamwRates<float>&, std::int64_t, const float*, const float*, float*,
                    float*, float*);
template void adamw(const AdamwRates<double>&, std::int64_t, const double*, const double*, double*,
                    double*, double*);

}  // namespace lt::cpu
