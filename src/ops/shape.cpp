// Operations that rearrange elements.
#include <ATen/ops/cat.h>
#include <ATen/ops/pad.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "ops/rules.h"
#include "ops/run.h"

namespace lt {
namespace {

Value reshaped(const Value& x, const Shape& shape) {
  return call("reshape", {x}, {{"shape", shape}});
}

Spec reshape_shape(Call& c) {
  Shape shape = c.attrs.integers("shape");
  const Shape asked = shape;
  const std::int64_t count = count_of(c[0].shape);
  if (const auto free = std::ranges::find(shape, -1); free != shape.end()) {
    *free = 1;
    *free = count_of(shape) > 0 ? count / count_of(shape) : -1;
  }
  if (std::ranges::any_of(shape, [](std::int64_t n) { return n < 0; }) ||
      count_of(shape) != count) {
    c.refuse(ErrorKind::shape, "shape {} has {} elements, which cannot take the shape [{}].",
             text_of(c[0].shape), count, fmt::join(asked, ", "));
  }
  return {shape, c[0].dtype};
}

// An axis survives as the leading part of another if as many elements lie before each.
Splits reshape_batch(const Node& node) {
  const Shape& from = node.inputs[0]->spec.shape;
  const Shape& to = node.spec.shape;
  Splits splits;
  std::int64_t before_from = 1;
  for (int i = 0; i < std::ssize(from); before_from *= from[i++]) {
    std::int64_t before_to = 1;
    for (int j = 0; j < std::ssize(to); before_to *= to[j++]) {
      if (before_from == before_to && (from[i] == 1) == (to[j] == 1)) {
        splits.push_back({.inputs = {i}, .output = j});
      }
    }
  }
  return splits;
}

// Drops those of "dims" that have length 1. A selection's own axis is never one of them.
Spec squeeze_shape(Call& c) {
  Shape dims = normal_dims(c);
  std::erase_if(dims, [&](std::int64_t dim) { return c[0].shape[dim] != 1; });
  c.attrs.set({"dims", dims});
  Spec spec{{}, c[0].dtype};
  for (std::int64_t axis = 0; axis < c[0].rank(); ++axis) {
    if (std::ranges::count(dims, axis) == 0) spec.shape.push_back(c[0].shape[axis]);
  }
  return spec;
}

Splits squeeze_batch(const Node& node) {
  const Shape dims = node.attrs.integers("dims");
  Splits splits;
  for (int axis = 0; axis < node.inputs[0]->spec.rank(); ++axis) {
    if (std::ranges::count(dims, axis) != 0) continue;
    splits.push_back({.inputs = {axis}, .output = static_cast<int>(splits.size())});
  }
  return splits;
}

Tensor squeeze_grad(const Run& r) {
  Shape dims = r.attrs.integers("dims");
  std::ranges::sort(dims);
  Tensor grad = r[0];
  for (const std::int64_t dim : dims) grad = grad.unsqueeze(dim);
  return grad;
}

Value unsqueeze(Call& c) {
  Shape shape = c[0].shape;
  shape.insert(shape.begin() + c.axis(c.attrs.integer("dim"), c[0].rank() + 1), 1);
  return reshaped(c.inputs[0], shape);
}

Value flatten(Call& c) {
  const Shape from = c[0].shape.empty() ? Shape{1} : c[0].shape;
  const auto first = from.begin() + c.axis(c.attrs.integer("start"), std::ssize(from));
  const auto last = from.begin() + c.axis(c.attrs.integer("end"), std::ssize(from));
  if (first > last) c.refuse(ErrorKind::shape, "`start_dim` comes after `end_dim`.");
  Shape shape(from.begin(), first);
  shape.push_back(count_of({first, last + 1}));
  shape.insert(shape.end(), last + 1, from.end());
  return reshaped(c.inputs[0], shape);
}

Spec permute_shape(Call& c) {
  Shape shape = normal_dims(c);
  if (std::ssize(shape) != c[0].rank()) {
    c.refuse(ErrorKind::shape, "`dims` must list each axis of {} once.", text_of(c[0].shape));
  }
  for (std::int64_t& axis : shape) axis = c[0].shape[axis];
  return {shape, c[0].dtype};
}

Splits permute_batch(const Node& node) {
  Splits splits;
  for (const std::int64_t dim : node.attrs.integers("dims")) {
    splits.push_back(
        {.inputs = {static_cast<int>(dim)}, .output = static_cast<int>(splits.size())});
  }
  return splits;
}

Value permute_gradient(Backward& b) {
  const Shape dims = b.self->attrs.integers("dims");
  Shape inverse(dims.size());
  for (std::int64_t i = 0; i < std::ssize(dims); ++i) inverse[dims[i]] = i;
  return call("permute", {b.grad}, {{"dims", inverse}});
}

Value transpose(Call& c) {
  Shape order(c[0].shape.size());
  for (std::int64_t i = 0; i < c[0].rank(); ++i) order[i] = i;
  std::swap(order[c.axis(c.attrs.integer("dim0"), c[0].rank())],
            order[c.axis(c.attrs.integer("dim1"), c[0].rank())]);
  return call("permute", c.inputs, {{"dims", order}});
}

Spec expand_shape(Call& c) {
  Shape shape = c.attrs.integers("shape");
  const Shape asked = shape;
  const std::int64_t extra = std::ssize(shape) - c[0].rank();
  bool fits = extra >= 0;
  for (std::int64_t axis = 0; fits && axis < std::ssize(shape); ++axis) {
    const std::int64_t own = axis < extra ? 1 : c[0].shape[axis - extra];
    if (shape[axis] == -1 && axis >= extra) shape[axis] = own;
    fits = shape[axis] >= 0 && (own == 1 || own == shape[axis]);
  }
  if (!fits) {
    c.refuse(ErrorKind::shape, "shape {} does not broadcast to [{}].", text_of(c[0].shape),
             fmt::join(asked, ", "));
  }
  return {shape, c[0].dtype};
}

Spec cat_shape(Call& c) {
  const std::int64_t dim = c.dim();
  Spec spec{c[0].shape, c[0].dtype};
  spec.shape[dim] = 0;
  for (const Value& x : c.inputs) {
    Shape shape = x->spec.shape;
    if (shape.size() == spec.shape.size()) spec.shape[dim] = shape[dim] += spec.shape[dim];
    if (shape != spec.shape) {
      c.refuse(ErrorKind::shape, "shapes {} and {} must agree on every axis but {}.",
               text_of(c[0].shape), text_of(x->spec.shape), dim);
    }
    spec.dtype = promote(spec.dtype, x->spec.dtype);
  }
  cast_all(c.inputs, spec.dtype);
  return spec;
}

Value cat_gradient(Backward& b) {
  const std::int64_t dim = b.self->attrs.integer("dim");
  std::int64_t start = 0;
  for (std::size_t i = 0; i < b.index; ++i) start += b[i]->spec.shape[dim];
  return call("narrow", {b.grad},
              {{"dim", dim}, {"start", start}, {"length", b[b.index]->spec.shape[dim]}});
}

Value stack(Call& c) {
  for (std::size_t i = 1; i < c.inputs.size(); ++i) c.expect_shape(i, "tensors", c[0].shape);
  for (Value& x : c.inputs) x = call("unsqueeze", {x}, c.attrs);
  return call("cat", c.inputs, c.attrs);
}

// "pad" holds a pair of widths for the last axis, then for the one before it, and so on.
Spec pad_shape(Call& c) {
  const Shape pad = c.attrs.integers("pad");
  const std::int64_t axes = std::ssize(pad) / 2;
  const std::string& mode = c.attrs.text("mode");
  const std::int64_t spare = c[0].rank() - axes;
  if (pad.size() % 2 != 0 || spare < 0 ||
      (mode != "constant" && (spare < 1 || spare > 2 || axes < 1 || axes > 3))) {
    c.refuse(ErrorKind::shape, "{} widths in mode \"{}\" do not suit shape {}.", pad.size(), mode,
             text_of(c[0].shape));
  }
  Spec spec = c[0];
  for (std::int64_t i = 0; i < axes; ++i) {
    std::int64_t& length = spec.shape[spec.rank() - 1 - i];
    const auto [narrowest, widest] = std::minmax(pad[2 * i], pad[2 * i + 1]);
    const bool too_wide =
        (mode == "reflect" && widest >= length) || (mode == "circular" && widest > length);
    if (too_wide || length + narrowest + std::min<std::int64_t>(widest, 0) < 0) {
      c.refuse(ErrorKind::shape, "the widths are too large for shape {}.", text_of(c[0].shape));
    }
    length += narrowest + widest;
  }
  return spec;
}

Splits pad_batch(const Node& node) {
  Shape padded;
  for (std::int64_t i = 0; i < std::ssize(node.attrs.reals("pad")) / 2; ++i) {
    padded.push_back(node.spec.rank() - 1 - i);
  }
  return across_other_axes(node, padded);
}

Tensor pad(const Run& r) {
  const std::string& mode = r.attrs.text("mode");
  const auto value = mode == "constant" ? std::optional(r.attrs.real("value")) : std::nullopt;
  return at::pad(r[0], r.attrs.integers("pad"), mode, value);
}

const Registration kOps = {
    {.name = "reshape",
     .shape = reshape_shape,
     .batch = reshape_batch,
     .gradient = [](Backward& b) { return reshaped(b.grad, b[0]->spec.shape); },
     .run = [](const Run& r) { return r[0].reshape(r.shape); },
     .cost = {.result = Cost::Result::view_or_copy, .scratch = no_scratch}},
    {.name = "squeeze",
     .shape = squeeze_shape,
     .batch = squeeze_batch,
     .gradient = [](Backward& b) { return b.kernel("squeeze_grad", {}); },
     .run = [](const Run& r) { return r[0].squeeze(at::IntArrayRef(r.attrs.integers("dims"))); },
     .cost = kView,
     .ragged = true},
    {.name = "squeeze_grad", .run = squeeze_grad, .cost = kView, .ragged = true},
    {.name = "unsqueeze", .compose = unsqueeze},
    {.name = "flatten", .compose = flatten},
    {.name = "permute",
     .shape = permute_shape,
     .batch = permute_batch,
     .gradient = permute_gradient,
     .run = [](const Run& r) { return r[0].permute(r.attrs.integers("dims")); },
     .cost = kView},
    {.name = "transpose", .compose = transpose},
    {.name = "expand",
     .shape = expand_shape,
     .batch = elementwise,
     .gradient = same_gradient,
     .run = [](const Run& r) { return r[0].expand(r.shape); },
     .cost = kView},
    {.name = "flip",
     .shape =
         [](Call& c) {
           normal_dims(c);
           return c[0];
         },
     .batch = [](const Node& node) { return across_other_axes(node, node.attrs.integers("dims")); },
     .gradient = [](Backward& b) { return call("flip", {b.grad}, b.self->attrs); },
     .run = [](const Run& r) { return r[0].flip(r.attrs.integers("dims")); },
     .cost = kLean},
    {.name = "cat",
     .shape = cat_shape,
     .batch =
         [](const Node& node) {
           return across_other_axes(node, {node.attrs.integer("dim")}, node.inputs.size());
         },
     .gradient = cat_gradient,
     .run =
         [](const Run& r) {
           return at::cat(at::TensorList(r.inputs.data(), r.inputs.size()), r.dim());
         },
     .cost = kPointwise},
    {.name = "stack", .compose = stack},
    {.name = "pad", .shape = pad_shape, .batch = pad_batch, .run = pad},
};

}  // namespace
}  // namespace lt
