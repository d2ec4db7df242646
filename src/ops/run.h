#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "graph/broadcast.h"
#include "graph/op.h"

namespace lt {

using at::Tensor;

// What a kernel gets. When the batch is split, the tensors and `shape` are those of one chunk.
struct Run {
  const Node& node;
  std::span<const Tensor> inputs;
  const Attrs& attrs;
  // The output's. Not to be used by operations that take boolean selections.
  Shape shape;
  // Where the chunk starts in the whole output.
  int axis = 0;
  std::int64_t start = 0;

  [[nodiscard]] const Tensor& operator[](std::size_t i) const { return inputs[i]; }
  [[nodiscard]] std::optional<Tensor> optional(std::size_t i) const {
    return i < inputs.size() ? std::optional(inputs[i]) : std::nullopt;
  }
  [[nodiscard]] std::int64_t dim() const { return attrs.integer("dim"); }
  [[nodiscard]] bool on_gpu() const { return node.spec.device == Device::cuda; }
  [[nodiscard]] at::TensorOptions options() const;
  // Whether the kernel may write its result over input i, because nothing else refers to it.
  [[nodiscard]] bool may_overwrite(std::size_t i) const;
};

template <Tensor (*kOnCpu)(const Run&), Tensor (*kOnGpu)(const Run&)>
Tensor by_device(const Run& r) {
  return r.on_gpu() ? kOnGpu(r) : kOnCpu(r);
}

at::ScalarType to_torch(DType dtype);

// The layout in which convolutions run fastest, for tensors with 4 axes; contiguous for others.
at::MemoryFormat preferred_layout(std::int64_t rank);
Tensor in_preferred_layout(const Tensor& x);

// Runs `body` with a float or a double, to name the type that our own kernels compute `x` in.
template <typename Body>
Tensor with_real_type(const Tensor& x, Body&& body) {
  return x.scalar_type() == at::kDouble ? body(double{}) : body(float{});
}

template <typename T>
inline constexpr at::ScalarType kTorchType = c10::CppTypeToScalarType<T>::value;

}  // namespace lt
