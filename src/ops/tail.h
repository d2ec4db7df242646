#pragma once

#include "kernels/cpu/tail.h"
#include "ops/run.h"

// The element-wise operations that runtime/rewrite.h moves into the kernel before them. Their
// operands follow the kernel's own inputs, and settings say where: "norm_at" for batch norm's
// moments, weight and bias, then "addend_at", and then "gate_at" or the flag "relu".
namespace lt {

// How many of the node's inputs are the kernel's own.
std::size_t own_inputs(const Node& node);
bool has_tail(const Node& node);
std::int64_t tail_scratch(const Chunk& chunk);
// Such as "+add+relu".
std::string tail_text(const Node& node);

// The operands of a run's tail, as a kernel reads them.
template <typename T>
class TailOperands {
 public:
  // Begins with the map x * scale + shift of each channel.
  TailOperands(const Run& r, std::vector<T> scale, std::vector<T> shift);
  // Begins with a bias, if there is one.
  TailOperands(const Run& r, const std::optional<Tensor>& bias);

  [[nodiscard]] cpu::Tail<T> view() const;

 private:
  std::vector<T> scale_, shift_;
  Tensor addend_, gate_;
  bool relu_;
};

// Applies the run's tail to `result`, which has the channels last, in place.
Tensor finished(const Run& r, const Tensor& result);

}  // namespace lt
