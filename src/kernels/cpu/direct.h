#pragma once

#include <cstdint>

namespace lt::cpu {

// A convolution by the plain algorithm, of any size and stride. LibTorch's is near the processor's
// peak, but for the weight's gradient with the channels last. Layouts are those of winograd.h.
struct DirectConv {
  struct Axis {
    std::int64_t length, kernel, stride, padding;

    [[nodiscard]] std::int64_t outputs() const {
      return (length + 2 * padding - kernel) / stride + 1;
    }
  };

  std::int64_t samples, inputs, outputs;
  Axis down, across;

  // Whether this beats LibTorch, judged from the shape alone.
  [[nodiscard]] bool pays() const;
  [[nodiscard]] std::int64_t scratch_bytes() const;

  void weight_grad(const float* y_grad, const float* x, float* weight_grad) const;
};

}  // namespace lt::cpu
