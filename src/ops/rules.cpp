#include "ops/rules.h"

#include <algorithm>

#include "graph/broadcast.h"

namespace lt {

Spec like_input(Call& c) { return c[0]; }

Spec like_floating_input(Call& c) {
  if (!is_floating(c[0].dtype)) c.inputs[0] = cast(c.inputs[0], DType::float32);
  return c[0];
}

Splits per_sample(const Node& node) {
  Split split{.inputs = std::vector<int>(node.inputs.size(), kWhole), .output = 0};
  split.inputs[0] = 0;
  return {split};
}

Splits across_other_axes(const Node& node, const Shape& busy, std::size_t count) {
  Splits splits;
  for (int axis = 0; axis < node.spec.rank(); ++axis) {
    if (std::ranges::count(busy, axis) != 0) continue;
    Split split{.inputs = std::vector<int>(node.inputs.size(), kWhole), .output = axis};
    std::fill_n(split.inputs.begin(), count, axis);
    splits.push_back(std::move(split));
  }
  return splits;
}

Splits across_all_but_dim(const Node& node) {
  return across_other_axes(node, {node.attrs.integer("dim")});
}

Shape shape_setting(const Call& c) {
  Shape shape = c.attrs.integers("shape");
  if (std::ranges::any_of(shape, [](std::int64_t length) { return length < 0; })) {
    c.refuse(ErrorKind::shape, "a length cannot be negative.");
  }
  return shape;
}

Shape normal_dims(Call& c) {
  Shape dims = c.attrs.integers("dims");
  for (std::int64_t& dim : dims) dim = c.axis(dim, c[0].rank());
  for (const std::int64_t dim : dims) {
    if (std::ranges::count(dims, dim) > 1) c.refuse(ErrorKind::shape, "axis {} is repeated.", dim);
  }
  c.attrs.set({"dims", dims});
  return dims;
}

void expect_indices(Call& c, std::size_t i, std::string_view what) {
  if (is_floating(c[i].dtype)) {
    c.refuse(ErrorKind::value, "`{}` must hold integers, not {}. Use `$long()`.", what,
             name_of(c[i].dtype));
  }
  c.inputs[i] = cast(c.inputs[i], DType::int64);
}

Op pointwise(std::string_view name, Spec (*shape)(Call&), at::Tensor (*run)(const Run&),
             Value (*gradient)(Backward&)) {
  return {.name = name,
          .shape = shape,
          .batch = elementwise,
          .gradient = gradient,
          .run = run,
          .cost = kPointwise,
          .ragged = true};
}

Value same_gradient(Backward& b) { return b.grad; }

}  // namespace lt
