#pragma once

#include "kernels/cpu/int8_tail.h"
#include "ops/run.h"

// What the operations on bytes share. runtime/int8_graph.h builds them in the place of float ones
// whose arguments have been checked, with those ones' settings and these:
//
//   "shape"                        the result's
//   "scale", "zero_point"          the coding of the first input, which is uint8
//   "out_scale", "out_zero_point"  that of the result, which without them is float32
//   "bias_at", "norm_at"           where a bias is among the inputs, and batch norm as in tail.h
//   "other_at"                     where an addend is, with "other_scale" and "other_zero_point"
//   "slope"                        of a leaky ReLU at the end, or 0 for a plain one
namespace lt {

Spec int8_shape(Call& c);
Splits int8_batch(const Node& node);

// `x` as a contiguous tensor whose last axis is its axis `channels`.
inline Tensor with_last(const Tensor& x, std::int64_t channels) {
  return x.movedim(channels, -1).contiguous();
}

// A run's result, with its axis `channels` last in memory, and the tail that fills it.
class Int8Result {
 public:
  // A sum of channel c stands for (sum - offset) * units[c] of the first input's steps.
  Int8Result(const Run& r, std::int64_t channels, std::vector<float> units, int offset = 0);

  [[nodiscard]] cpu::Int8Tail tail() const;
  [[nodiscard]] const Tensor& tensor() const { return result_; }

 private:
  cpu::Int8Tail tail_;
  std::vector<float> scale_, shift_;
  Tensor addend_, result_;
};

}  // namespace lt
