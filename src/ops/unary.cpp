// Functions of one tensor, element by element.
#include <ATen/ops/elu.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/hardsigmoid.h>
#include <ATen/ops/hardswish.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/log_sigmoid.h>
#include <ATen/ops/mish.h>
#include <ATen/ops/relu6.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/softplus.h>
#include <ATen/ops/threshold_backward.h>

#include "ops/rules.h"
#include "ops/run.h"

namespace lt {
namespace {

using Kernel = Tensor (*)(const Run&);
using Gradient = Value (*)(Backward&);

template <Tensor (Tensor::*Method)() const>
Tensor method(const Run& r) {
  return (r[0].*Method)();
}

template <Tensor (*Function)(const Tensor&)>
Tensor function(const Run& r) {
  return Function(r[0]);
}

// The result is floating point.
Op real(std::string_view name, Kernel run, Gradient gradient = nullptr) {
  return pointwise(name, like_floating_input, run, gradient);
}

// Integers stay integers.
Op exact(std::string_view name, Kernel run, Gradient gradient = nullptr) {
  const auto shape = [](Call& c) {
    if (c[0].dtype == DType::boolean) c.inputs[0] = cast(c.inputs[0], DType::int64);
    return c[0];
  };
  return pointwise(name, shape, run, gradient);
}

Op predicate(std::string_view name, Kernel run) {
  return pointwise(name, [](Call& c) { return Spec{c[0].shape, DType::boolean}; }, run, nullptr);
}

// For kernels that make a temporary or two of the input's size.
constexpr Cost kRoomy = {.scratch = [](const Chunk& chunk) { return 2 * chunk.inputs_bytes(); }};

Tensor relu(const Run& r) { return r.may_overwrite(0) ? r[0].relu_() : r[0].relu(); }

Tensor relu_grad(const Run& r) {
  if (!r.may_overwrite(0)) return at::threshold_backward(r[0], r[1], 0);
  Tensor grad = r[0];
  return at::threshold_backward_out(grad, grad, r[1], 0);
}

const Registration kOps = {
    exact("neg", method<&Tensor::neg>, [](Backward& b) { return call("neg", {b.grad}); }),
    exact("abs", method<&Tensor::abs>),
    exact("sign", method<&Tensor::sign>),
    exact("floor", method<&Tensor::floor>),
    exact("ceil", method<&Tensor::ceil>),
    exact("round", method<&Tensor::round>),
    exact("trunc", method<&Tensor::trunc>),
    real("exp", method<&Tensor::exp>, [](Backward& b) { return call("mul", {b.grad, b.self}); }),
    real("log", method<&Tensor::log>, [](Backward& b) { return call("div", {b.grad, b[0]}); }),
    real("exp2", method<&Tensor::exp2>),
    real("frac", method<&Tensor::frac>),
    real("expm1", method<&Tensor::expm1>),
    real("log1p", method<&Tensor::log1p>),
    real("log2", method<&Tensor::log2>),
    real("log10", method<&Tensor::log10>),
    real("sqrt", method<&Tensor::sqrt>),
    real("rsqrt", method<&Tensor::rsqrt>),
    real("reciprocal", method<&Tensor::reciprocal>),
    real("sin", method<&Tensor::sin>),
    real("cos", method<&Tensor::cos>),
    real("tan", method<&Tensor::tan>),
    real("asin", method<&Tensor::asin>),
    real("acos", method<&Tensor::acos>),
    real("atan", method<&Tensor::atan>),
    real("sinh", method<&Tensor::sinh>),
    real("cosh", method<&Tensor::cosh>),
    real("tanh", method<&Tensor::tanh>),
    real("asinh", method<&Tensor::asinh>),
    real("acosh", method<&Tensor::acosh>),
    real("atanh", method<&Tensor::atanh>),
    real("erf", method<&Tensor::erf>),
    real("lgamma", method<&Tensor::lgamma>),
    real("digamma", method<&Tensor::digamma>),
    real("trigamma", [](const Run& r) { return r[0].polygamma(1); }),

    // The gradient reads the output, which the next layer keeps anyway, so the input can go.
    costing(kInPlace,
            exact("relu", relu,
                  [](Backward& b) { return b.kernel("relu_grad", {Backward::kOutput}); })),
    {.name = "relu_grad", .run = relu_grad, .cost = kInPlace, .ragged = true},
    real("sigmoid", method<&Tensor::sigmoid>),
    costing(kRoomy, real("log_sigmoid", function<at::log_sigmoid>)),
    real("relu6", function<at::relu6>),
    real("silu", function<at::silu>),
    real("mish", function<at::mish>),
    real("hardswish", function<at::hardswish>),
    real("hardsigmoid", function<at::hardsigmoid>),
    real("gelu", [](const Run& r) { return at::gelu(r[0]); }),
    real("softplus", [](const Run& r) { return at::softplus(r[0]); }),
    real("elu", [](const Run& r) { return at::elu(r[0], r.attrs.real("alpha")); }),
    real("leaky_relu", [](const Run& r) { return at::leaky_relu(r[0], r.attrs.real("slope")); }),

    predicate("logical_not", method<&Tensor::logical_not>),
    predicate("isnan", method<&Tensor::isnan>),
    costing(kRoomy, predicate("isinf", method<&Tensor::isinf>)),
    costing(kRoomy, predicate("isfinite", method<&Tensor::isfinite>)),
};

}  // namespace
}  // namespace lt
