// What the log densities of distributions are made of. None of these waits for a GPU, where the
// plain formulas run in float64.
#include <ATen/ops/special_i0e.h>
#include <ATen/ops/special_i1e.h>
#include <ATen/ops/special_ndtri.h>
#include <ATen/ops/where.h>

#include "kernels/log_density.h"
#include "ops/each_element.h"
#include "ops/rules.h"

namespace lt {
namespace {

constexpr std::int64_t kGrain = 2048;

Tensor plain_log_beta(const Tensor& a, const Tensor& b) {
  return a.lgamma().add(b.lgamma()).sub_(a.add(b).lgamma_());
}

Tensor plain_log_power(const Tensor& shape, const Tensor& log_x) {
  return at::where(shape.eq(1), 0, shape.sub(1).mul(log_x));
}

Tensor log_beta(const Run& r) {
  if (r.on_gpu()) return plain_log_beta(r[0], r[1]);
  return each_element(r, kGrain, [](const auto& x) { return special::log_beta(x[0], x[1]); });
}

// Of a shape and a value.
Tensor gamma_log_density(const Run& r) {
  if (r.on_gpu()) return plain_log_power(r[0], r[1].log()).sub_(r[1]).sub_(r[0].lgamma());
  return each_element(r, kGrain,
                      [](const auto& x) { return special::gamma_log_density(x[0], x[1]); });
}

// Of two shapes, and the logarithms of a value and of its complement.
Tensor beta_log_density(const Run& r) {
  if (r.on_gpu()) {
    return plain_log_power(r[0], r[2])
        .add(plain_log_power(r[1], r[3]))
        .sub_(plain_log_beta(r[0], r[1]));
  }
  return each_element(
      r, kGrain, [](const auto& x) { return special::beta_log_density(x[0], x[1], x[2], x[3]); });
}

Value less_one(const Value& x) { return call("sub", {x, number(1)}); }

Value log_beta_slope(const Backward& b) {
  return call("sub", {call("digamma", {b[b.index]}), call("digamma", {call("add", {b[0], b[1]})})});
}

Value gamma_slope(const Backward& b) {
  if (b.index == 0) return call("sub", {call("log", {b[1]}), call("digamma", {b[0]})});
  // With a shape of 1, the value may be 0.
  const Value divisor = call("where", {call("eq", {b[0], number(1)}), number(1), b[1]});
  return less_one(call("div", {less_one(b[0]), divisor}));
}

Value beta_slope(const Backward& b) {
  if (b.index >= 2) return less_one(b[b.index - 2]);
  return call("sub", {b[b.index + 2], log_beta_slope(b)});
}

template <Value (*kSlope)(const Backward&)>
Op density(std::string_view name, Tensor (*run)(const Run&)) {
  const auto gradient = [](Backward& b) { return call("mul", {b.grad, kSlope(b)}); };
  Cost cost = kEachElement;
  cost.scratch = [](const Chunk& chunk) { return 4 * chunk.output_bytes(); };
  return costing(cost, pointwise(name, in_float64, run, gradient));
}

Op real(std::string_view name, Tensor (*run)(const Run&), Value (*gradient)(Backward&) = nullptr) {
  return pointwise(name, like_floating_input, run, gradient);
}

// The exponentially scaled Bessel functions, of an argument that is not negative.
Value i0e_gradient(Backward& b) {
  return call("mul", {b.grad, call("sub", {call("i1e", {b[0]}), b.self})});
}

Value i1e_gradient(Backward& b) {
  const Value lost = call("add", {b.self, call("div", {b.self, b[0]})});
  return call("mul", {b.grad, call("sub", {call("i0e", {b[0]}), lost})});
}

const Registration kOps = {
    density<log_beta_slope>("log_beta", log_beta),
    density<gamma_slope>("gamma_log_density", gamma_log_density),
    density<beta_slope>("beta_log_density", beta_log_density),
    real("erfc", [](const Run& r) { return r[0].erfc(); }),
    real("erfinv", [](const Run& r) { return r[0].erfinv(); }),
    real("ndtri", [](const Run& r) { return at::special_ndtri(r[0]); }),
    real(
        "i0e", [](const Run& r) { return at::special_i0e(r[0]); }, i0e_gradient),
    real(
        "i1e", [](const Run& r) { return at::special_i1e(r[0]); }, i1e_gradient),
};

}  // namespace
}  // namespace lt
