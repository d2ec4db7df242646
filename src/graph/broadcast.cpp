#include "graph/broadcast.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

namespace lt {
namespace {

bool mixed_precision = false;

}  // namespace

Shape broadcast_shape(const Call& c) {
  std::size_t rank = 0;
  for (const Value& x : c.inputs) rank = std::max(rank, x->spec.shape.size());
  Shape result(rank, 1);
  for (std::size_t from_end = 1; from_end <= rank; ++from_end) {
    const Node* source = nullptr;
    for (const Value& x : c.inputs) {
      const Shape& shape = x->spec.shape;
      if (shape.size() < from_end || shape[shape.size() - from_end] == 1) continue;
      const std::int64_t length = shape[shape.size() - from_end];
      if (source != nullptr && length != result[rank - from_end]) {
        c.refuse(
            ErrorKind::shape,
            "shapes {} and {} do not broadcast. From the last axis back, each two lengths must "
            "be equal or one of them 1.",
            text_of(source->spec.shape), text_of(shape));
      }
      source = x.get();
      result[rank - from_end] = length;
    }
  }
  return result;
}

Value number(double value) {
  const DType dtype = holds(DType::int64, value) ? DType::int64 : DType::float32;
  return call("full", {}, {{"shape", Shape{}}, {"value", value}, {"dtype", dtype}, {"number", 1}});
}

bool is_number(const Node& node) { return node.attrs.flag("number"); }

DType result_type(const Values& operands) {
  // Tensors with axes, tensors without, plain numbers. A later group counts only if it is of a
  // higher kind: bool, then integer, then floating point.
  std::array<std::optional<DType>, 3> groups;
  for (const Value& x : operands) {
    const std::size_t tensor_group = x->spec.shape.empty() ? 1 : 0;
    auto& group = groups.at(is_number(*x) ? 2 : tensor_group);
    group = promote(group.value_or(x->spec.dtype), x->spec.dtype);
  }
  std::optional<DType> found;
  for (const std::optional<DType>& group : groups) {
    if (!group) continue;
    if (!found || *found == DType::boolean || (!is_floating(*found) && is_floating(*group))) {
      found = group;
    }
  }
  DType result = found.value_or(DType::float32);
  for (const Value& x : operands) {
    if (!is_floating(result) && is_number(*x) && !holds(result, x->attrs.real("value"))) {
      result = DType::int64;
    }
  }
  return result;
}

bool set_mixed_precision(bool mixed) { return std::exchange(mixed_precision, mixed); }

DType product_type(DType a, DType b) {
  const DType dtype = promote(a, b);
  return mixed_precision && dtype == DType::float32 ? DType::bfloat16 : dtype;
}

Value cast(const Value& x, DType dtype) {
  if (is_number(*x)) {
    // Made anew, so that 0.1 reaches float64 without passing through float32.
    const double value = x->attrs.real("value");
    const double held = dtype == DType::boolean ? static_cast<double>(value != 0) : value;
    return call("full", {}, {{"shape", Shape{}}, {"value", held}, {"dtype", dtype}});
  }
  return x->spec.dtype == dtype ? x : call("cast", {x}, {{"dtype", dtype}});
}

void cast_all(Values& values, DType dtype) {
  for (Value& x : values) x = cast(x, dtype);
}

Splits elementwise(const Node& node) {
  Splits splits;
  const Shape& shape = node.spec.shape;
  for (int axis = 0; axis < node.spec.rank(); ++axis) {
    Split split{.inputs = {}, .output = axis};
    for (const Value& x : node.inputs) {
      const auto own = static_cast<int>(axis - node.spec.rank() + x->spec.rank());
      split.inputs.push_back(own >= 0 && x->spec.shape[own] == shape[axis] ? own : kWhole);
    }
    splits.push_back(std::move(split));
  }
  return splits;
}

Value sum_to(Value grad, const Spec& spec) {
  const Shape& from = grad->spec.shape;
  const std::int64_t extra = grad->spec.rank() - spec.rank();
  Shape dims;
  for (std::int64_t axis = 0; axis < grad->spec.rank(); ++axis) {
    if (axis < extra || from[axis] != spec.shape[axis - extra]) dims.push_back(axis);
  }
  if (!dims.empty()) grad = call("sum", {grad}, {{"dims", dims}});
  if (extra > 0) grad = call("reshape", {grad}, {{"shape", spec.shape}});
  return cast(grad, spec.dtype);
}

}  // namespace lt
