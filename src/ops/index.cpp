// Reading and writing parts of a tensor, by position and by boolean mask.
#include <ATen/ops/empty_like.h>
#include <ATen/ops/zeros.h>

#include <algorithm>

#include "kernels/cuda/launch.h"
#include "ops/checks.h"
#include "ops/rules.h"
#include "ops/run.h"

namespace lt {
namespace {

// The indices, once it is safe to use them on an axis of `length`.
Tensor checked(const Run& r, const Tensor& index, std::int64_t length, const char* what) {
  if (index.numel() == 0) return index;
  const auto expect_inside = [=](std::int64_t value) {
    if (value >= 0 && value < length) return;
    fail(ErrorKind::value, "{} {} is outside 0 to {}.", what, value, length - 1);
  };
  if (!r.on_gpu() || length == 0) {
    const auto [low, high] = index.aminmax();
    expect_inside((low.item<std::int64_t>() < 0 ? low : high).item<std::int64_t>());
    return index;
  }
  const Tensor dense = index.contiguous();
  Tensor safe = at::empty_like(dense);
  const auto kernel = [&](std::int64_t* bad) {
    cuda::launch_over(safe.numel(),
                      cuda::SafeIndices{dense.const_data_ptr<std::int64_t>(), safe.numel(), length,
                                        safe.mutable_data_ptr<std::int64_t>(), bad});
  };
  run_checked(r, 1, kernel, [=](const std::int64_t* bad) { expect_inside(*bad); });
  return safe;
}

Spec narrow_shape(Call& c) {
  Spec spec = c[0];
  std::int64_t& whole = spec.shape[c.dim()];
  std::int64_t start = c.attrs.integer("start");
  if (start < 0) start += whole;
  const std::int64_t length = c.attrs.integer("length");
  if (start < 0 || length < 0 || start + length > whole) {
    c.refuse(ErrorKind::shape, "{} elements from {} do not lie within an axis of {}.", length,
             c.attrs.integer("start"), whole);
  }
  c.attrs.set({"start", start});
  whole = length;
  return spec;
}

Tensor narrowed(const Tensor& x, const Run& r) {
  return x.narrow(r.dim(), r.attrs.integer("start"), r.attrs.integer("length"));
}

Tensor narrow_grad(const Run& r) {
  Tensor grad = at::zeros(r.shape, r.options());
  narrowed(grad, r).copy_(r[0]);
  return grad;
}

Spec index_select_shape(Call& c) {
  expect_indices(c, 1, "index");
  if (c[1].rank() != 1) c.refuse(ErrorKind::shape, "`index` must have one axis.");
  Spec spec = c[0];
  spec.shape[c.dim()] = c[1].shape[0];
  return spec;
}

Splits index_select_batch(const Node& node) {
  Splits splits = across_all_but_dim(node);
  splits.push_back({.inputs = {kWhole, 0}, .output = static_cast<int>(node.attrs.integer("dim"))});
  return splits;
}

Tensor index_select(const Run& r) {
  return r[0].index_select(r.dim(), checked(r, r[1], r[0].size(r.dim()), "Index"));
}

Tensor index_select_grad(const Run& r) {
  const Tensor index = checked(r, r[1], r.shape[r.dim()], "Index");
  return at::zeros(r.shape, r.options()).index_add_(r.dim(), index, r[0]);
}

// The inputs are the tensor, its new slices, and their distinct positions along "dim".
Spec index_copy_shape(Call& c) {
  Shape shape = c[0].shape;
  shape[c.dim()] = c[2].shape.at(0);
  c.expect_shape(1, "value", shape);
  c.inputs[1] = cast(c.inputs[1], c[0].dtype);
  return c[0];
}

Spec gather_shape(Call& c) {
  expect_indices(c, 1, "index");
  const std::int64_t dim = c.dim();
  bool fits = c[0].rank() == c[1].rank();
  for (std::int64_t axis = 0; fits && axis < c[0].rank(); ++axis) {
    fits = axis == dim || c[1].shape[axis] <= c[0].shape[axis];
  }
  if (!fits) {
    c.refuse(ErrorKind::shape, "an index of shape {} does not suit shape {} along axis {}.",
             text_of(c[1].shape), text_of(c[0].shape), dim);
  }
  return {c[1].shape, c[0].dtype};
}

Splits gather_batch(const Node& node) {
  Shape busy = {node.attrs.integer("dim")};
  for (std::int64_t axis = 0; axis < node.spec.rank(); ++axis) {
    if (node.inputs[0]->spec.shape[axis] != node.spec.shape[axis]) busy.push_back(axis);
  }
  return across_other_axes(node, busy, 2);
}

Tensor gather(const Run& r) {
  return r[0].gather(r.dim(), checked(r, r[1], r[0].size(r.dim()), "Index"));
}

Spec one_hot_shape(Call& c) {
  expect_indices(c, 0, "input");
  Spec spec = c[0];
  spec.shape.push_back(c.attrs.integer("classes"));
  return spec;
}

Tensor one_hot(const Run& r) {
  const Tensor ids = checked(r, r[0], r.shape.back(), "Class");
  return at::zeros(r.shape, r.options()).scatter_(-1, ids.unsqueeze(-1), 1);
}

// The shape that the mask, which is input 1, selects from input 0.
Shape selection_shape(const Call& c) {
  const Shape& shape = c[0].shape;
  const Shape& mask = c[1].shape;
  if (c[1].dtype != DType::boolean) c.refuse(ErrorKind::value, "the mask must be bool.");
  if (mask.empty() || mask.size() > shape.size() ||
      !std::equal(mask.begin(), mask.end(), shape.begin())) {
    c.refuse(ErrorKind::shape, "a mask of shape {} does not match the first axes of shape {}.",
             text_of(mask), text_of(shape));
  }
  Shape result = {kRagged};
  result.insert(result.end(), shape.begin() + std::ssize(mask), shape.end());
  return result;
}

Spec select_shape(Call& c) {
  Spec spec{selection_shape(c), c[0].dtype};
  const Value& mask = c.inputs[1];
  spec.length = mask->count.lock();
  if (!spec.length) {
    spec.length = call("count", {mask}, {{"most", count_of(mask->spec.shape)}});
    spec.length->keep = true;
    mask->count = spec.length;
  }
  return spec;
}

Splits count_batch(const Node& node) {
  Splits splits;
  for (int axis = 0; axis < node.inputs[0]->spec.rank(); ++axis)
    splits.push_back({.inputs = {axis}});
  return splits;
}

Tensor select(const Run& r) {
  if (r[0].dim() == r[1].dim()) return r[0].masked_select(r[1]);
  return r[0].flatten(0, r[1].dim() - 1).index_select(0, r[1].flatten().nonzero().squeeze(1));
}

// The mask, twice over, as 64-bit positions.
std::int64_t select_scratch(const Chunk& chunk) {
  return chunk.inputs_bytes() + 16 * chunk.input_bytes(1);
}

// Writes `rows` where the mask is true.
Tensor scattered(const Tensor& into, Tensor mask, const Tensor& rows) {
  while (mask.dim() < into.dim()) mask = mask.unsqueeze(-1);
  return into.masked_scatter(mask, rows);
}

Value select_replace(Call& c) {
  Shape shape = selection_shape(c);
  const Value value = cast(c.inputs.at(2), c[0].dtype);
  const Shape& given = value->spec.shape;
  if (given.size() == shape.size() && given[0] != 1) {
    shape[0] = given[0];
    return call("masked_scatter",
                {c.inputs[0], c.inputs[1], call("expand", {value}, {{"shape", shape}})});
  }
  // The same row everywhere, which needs no count.
  shape[0] = 1;
  Shape mask = c[1].shape;
  mask.resize(c[0].shape.size(), 1);
  return call("where", {call("reshape", {c.inputs[1]}, {{"shape", mask}}),
                        call("expand", {value}, {{"shape", shape}}), c.inputs[0]});
}

Tensor masked_scatter(const Run& r) {
  const auto count = r[1].count_nonzero().item<std::int64_t>();
  if (count != r[2].size(0)) {
    fail(ErrorKind::shape, "The mask selects {} elements, but {} are given.", count, r[2].size(0));
  }
  return scattered(r[0], r[1], r[2]);
}

const Registration kOps = {
    {.name = "narrow",
     .shape = narrow_shape,
     .batch = across_all_but_dim,
     .gradient = [](Backward& b) { return b.kernel("narrow_grad", {}); },
     .run = [](const Run& r) { return narrowed(r[0], r); },
     .cost = kView},
    {.name = "narrow_grad", .run = narrow_grad, .cost = kLean},
    {.name = "index_select",
     .shape = index_select_shape,
     .batch = index_select_batch,
     .gradient = [](Backward& b) { return b.kernel("index_select_grad", {1}); },
     .run = index_select},
    {.name = "index_select_grad", .run = index_select_grad},
    {.name = "index_copy",
     .shape = index_copy_shape,
     .batch =
         [](const Node& node) { return across_other_axes(node, {node.attrs.integer("dim")}, 2); },
     .run = [](const Run& r) { return r[0].index_copy(r.dim(), r[2], r[1]); }},
    {.name = "gather", .shape = gather_shape, .batch = gather_batch, .run = gather},
    {.name = "one_hot",
     .shape = one_hot_shape,
     .batch = [](const Node& node) { return across_other_axes(node, {node.spec.rank() - 1}); },
     .run = one_hot,
     .cost = {.scratch = [](const Chunk& chunk) { return 2 * chunk.inputs_bytes(); }}},

    {.name = "count",
     .shape = [](Call&) { return Spec{{}, DType::int64}; },
     .batch = count_batch,
     .run = [](const Run& r) { return r[0].count_nonzero(); }},
    // Only chunks of the first axis give their elements in the order of the whole.
    {.name = "select",
     .shape = select_shape,
     .batch = [](const Node&) { return Splits{{.inputs = {0, 0}, .output = 0}}; },
     .gradient = [](Backward& b) { return b.kernel("select_grad", {1}); },
     .run = select,
     .cost = {.scratch = select_scratch}},
    {.name = "select_grad",
     .run =
         [](const Run& r) {
           return scattered(at::zeros({}, r.options()).expand(r.shape), r[1], r[0]);
         },
     .ragged = true},
    // A selection whose length has been found, for the operations that need to know it.
    {.name = "sized",
     .shape = [](Call& c) { return Spec{shape_setting(c), c[0].dtype}; },
     .gradient = [](Backward& b) { return b.kernel("sized", {}); },
     .run = [](const Run& r) { return r[0]; },
     .cost = kView},
    {.name = "select_replace", .compose = select_replace},
    {.name = "masked_scatter", .shape = like_input, .run = masked_scatter},
};

}  // namespace
}  // namespace lt
