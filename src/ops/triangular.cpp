// Lower triangular matrices, over the last two axes. None of these fails or waits for a GPU: what
// has no answer gives NaN or an infinity.
#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_cholesky_ex.h>
#include <ATen/ops/linalg_solve_triangular.h>

#include <limits>

#include "ops/rules.h"
#include "ops/run.h"

namespace lt {
namespace {

Spec square(Call& c) {
  const Shape& shape = c[0].shape;
  if (shape.size() < 2 || shape.back() != shape[shape.size() - 2]) {
    c.refuse(ErrorKind::shape, "shape {} is not that of square matrices.", text_of(shape));
  }
  c.inputs[0] = cast(c.inputs[0], promote(c[0].dtype, DType::float32));
  return c[0];
}

Splits across_matrices(const Node& node) {
  return across_other_axes(node, {node.spec.rank() - 2, node.spec.rank() - 1});
}

Value transposed(const Value& x) { return call("transpose", {x}, {{"dim0", -1}, {"dim1", -2}}); }
Value product(const Value& a, const Value& b) { return call("matrix_product", {a, b}); }
Value lower(const Value& x, int diagonal) { return call("tril", {x}, {{"diagonal", diagonal}}); }

// It reads the lower triangle alone.
Tensor cholesky(const Run& r) {
  const auto [factor, failed_at] = at::linalg_cholesky_ex(r[0]);
  return factor.masked_fill_(failed_at.ne(0).unsqueeze(-1).unsqueeze(-1),
                             std::numeric_limits<double>::quiet_NaN());
}

// That of a symmetric matrix, as in PyTorch.
Value cholesky_gradient(Backward& b) {
  const Value inner = product(transposed(b.self), b.grad);
  const Value twice = call("add", {lower(inner, 0), transposed(lower(inner, -1))});
  const Value inverse = call("invert_lower", {b.self});
  return call("div", {product(product(transposed(inverse), twice), inverse), number(2)});
}

Tensor invert_lower(const Run& r) {
  const Tensor identity = at::eye(r.shape.back(), r.options()).expand(r.shape);
  return at::linalg_solve_triangular(r[0], identity, false);
}

Value inverse_gradient(Backward& b) {
  const Value turned = transposed(b.self);
  return call("neg", {lower(product(product(turned, b.grad), turned), 0)});
}

Op on_matrices(std::string_view name, Tensor (*run)(const Run&), Value (*gradient)(Backward&)) {
  // LAPACK works on copies in its own order.
  const auto scratch = [](const Chunk& chunk) { return 4 * chunk.output_bytes(); };
  const auto flops = [](const Node& node) {
    return static_cast<double>(count_of(node.spec.shape)) *
           static_cast<double>(node.spec.shape.back());
  };
  return {.name = name,
          .shape = square,
          .batch = across_matrices,
          .gradient = gradient,
          .run = run,
          .cost = {.scratch = scratch, .flops = flops}};
}

const Registration kOps = {
    on_matrices("cholesky", cholesky, cholesky_gradient),
    on_matrices("invert_lower", invert_lower, inverse_gradient),
    {.name = "tril",
     .shape = square,
     .batch = across_matrices,
     .gradient = [](Backward& b) { return call("tril", {b.grad}, b.self->attrs); },
     .run = [](const Run& r) { return r[0].tril(r.attrs.integer("diagonal")); }},
};

}  // namespace
}  // namespace lt
