// Matrix products.
#include <algorithm>

#include "ops/rules.h"
#include "ops/run.h"

namespace lt {
namespace {

Value unsqueezed(const Value& x, std::int64_t dim) {
  return call("unsqueeze", {x}, {{"dim", dim}});
}

Value transposed(const Value& x) { return call("transpose", {x}, {{"dim0", -1}, {"dim1", -2}}); }

// A vector is a row on the left and a column on the right.
Value matmul(Call& c) {
  const std::int64_t left = c[0].rank();
  const std::int64_t right = c[1].rank();
  if (left == 0 || right == 0 ||
      c[0].shape.back() != c[1].shape[std::max<std::int64_t>(right - 2, 0)]) {
    c.refuse(ErrorKind::shape, "shapes {} and {} cannot be multiplied.", text_of(c[0].shape),
             text_of(c[1].shape));
  }
  const DType dtype = product_type(c[0].dtype, c[1].dtype);
  cast_all(c.inputs, dtype == DType::boolean ? DType::int64 : dtype);
  Shape added;
  if (left == 1) added.push_back(-2);
  if (right == 1) added.push_back(-1);
  Value product = call("matrix_product", {left == 1 ? unsqueezed(c.inputs[0], 0) : c.inputs[0],
                                          right == 1 ? unsqueezed(c.inputs[1], 1) : c.inputs[1]});
  return added.empty() ? product : call("squeeze", {product}, {{"dims", added}});
}

Spec product_shape(Call& c) {
  const Shape& a = c[0].shape;
  const Shape& b = c[1].shape;
  Shape shape(std::max(a.size(), b.size()));
  for (std::size_t back = 3; back <= shape.size(); ++back) {
    const std::int64_t m = back <= a.size() ? a[a.size() - back] : 1;
    const std::int64_t n = back <= b.size() ? b[b.size() - back] : 1;
    if (m != n && m != 1 && n != 1) {
      c.name = "matmul";
      c.refuse(ErrorKind::shape, "the first axes of {} and {} do not broadcast.", text_of(a),
               text_of(b));
    }
    shape[shape.size() - back] = m == 1 ? n : m;
  }
  shape[shape.size() - 2] = a[a.size() - 2];
  shape.back() = b.back();
  return {shape, c[0].dtype};
}

Splits product_batch(const Node& node) {
  const auto left = static_cast<int>(node.inputs[0]->spec.rank());
  const auto right = static_cast<int>(node.inputs[1]->spec.rank());
  const int rank = std::max(left, right);
  Splits splits = elementwise(node);
  splits[rank - 2].inputs = {left - 2, kWhole};
  splits[rank - 1].inputs = {kWhole, right - 1};
  splits.push_back({.inputs = {left - 1, right - 2}});
  return splits;
}

Value product_gradient(Backward& b) {
  if (b.index == 0) return call("matrix_product", {b.grad, transposed(b[1])});
  if (b[1]->spec.rank() > 2) return call("matrix_product", {transposed(b[0]), b.grad});
  // One product over all rows, where broadcasting would make a weight-sized matrix per sample.
  // The rows can be cut only if the batch comes first, and a sequence has its time there.
  const int batch = b.self->batch.axis;
  const bool moves = batch > 0 && batch + 1 < b.self->spec.rank();
  const auto rows = [&](const Value& x) {
    const Value ordered = moves ? call("transpose", {x}, {{"dim0", 0}, {"dim1", batch}}) : x;
    return call("flatten", {ordered}, {{"start", 0}, {"end", -2}});
  };
  return call("matrix_product", {transposed(rows(b[0])), rows(b.grad)});
}

// Both factors may be copied, after broadcasting, and so may the result.
std::int64_t product_scratch(const Chunk& chunk) {
  const Shape a = chunk.input_shape(0);
  const std::int64_t rows = a[a.size() - 2];
  const std::int64_t columns = chunk.input_shape(1).back();
  const std::int64_t matrices = chunk.output_bytes() / std::max<std::int64_t>(rows * columns, 1);
  const bool broadcasts = chunk.node.inputs[1]->spec.rank() > 2;
  return chunk.output_bytes() +
         (broadcasts ? matrices * a.back() * (rows + columns) : chunk.inputs_bytes());
}

double product_flops(const Node& node) {
  return 2 * static_cast<double>(count_of(node.spec.shape)) *
         static_cast<double>(node.inputs[0]->spec.shape.back());
}

const Registration kOps = {
    {.name = "matmul", .compose = matmul},
    {.name = "matrix_product",
     .shape = product_shape,
     .batch = product_batch,
     .gradient = product_gradient,
     .run = [](const Run& r) { return r[0].matmul(r[1]); },
     .cost = {.scratch = product_scratch, .flops = product_flops}},
};

}  // namespace
}  // namespace lt
