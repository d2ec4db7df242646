#include "runtime/optimizer.h"

#include <ATen/ops/empty_like.h>

#include "ops/run.h"
#include "runtime/host.h"

namespace lt {
namespace {

bool is_private(const Value& node) {
  const Tensor& value = *node->value;
  return node.use_count() == 1 && node->value.use_count() == 1 && value.use_count() == 1 &&
         value.storage().use_count() == 1;
}

// The node's value in the layout of `like`, to write to.
Tensor writable(const Value& node, const Tensor& like) {
  const Tensor& value = *node->value;
  if (is_private(node) && value.is_contiguous(preferred_layout(value.dim()))) return value;
  return at::empty_like(like).copy_(value);
}

}  // namespace

void adamw_step(const cpu::AdamwSettings& settings, Value& weight, Value& average,
                Value& square_average) {
  const DType dtype = weight->spec.dtype;
  if (dtype != DType::float32 && dtype != DType::float64) {
    fail(ErrorKind::value, "AdamW needs float32 or float64 parameters, not {}.", name_of(dtype));
  }
  const bool in_place = is_private(weight);
  const Tensor old = in_preferred_layout(*weight->value);
  const Tensor grad = in_preferred_layout(*weight->slot->grad->value);
  const Tensor first = writable(average, old);
  const Tensor second = writable(square_average, old);
  const Tensor updated = with_real_type(old, [&]<typename T>(T) {
    Tensor result = in_place ? old : at::empty_like(old);
    cpu::adamw(settings, old.numel(), old.const_data_ptr<T>(), grad.const_data_ptr<T>(),
               first.mutable_data_ptr<T>(), second.mutable_data_ptr<T>(),
               result.mutable_data_ptr<T>());
    return result;
  });

  const Value successor = data_node(updated, dtype);
  successor->slot = weight->slot;
  successor->requires_grad = weight->requires_grad;
  weight = successor;
  average = data_node(first, dtype);
  square_average = data_node(second, dtype);
}

}  // namespace lt
