// Tail areas, quantiles and random variates: functions that iterate until they converge, and that
// LibTorch lacks or cannot differentiate. The host computes them for the GPU too.
#include <unordered_map>

#include "kernels/count_entropy.h"
#include "kernels/cpu/quantiles.h"
#include "kernels/cpu/variates.h"
#include "kernels/tail_area.h"
#include "ops/each_element.h"
#include "ops/rules.h"

namespace lt {
namespace {

using special::Dual;

constexpr std::int64_t kGrain = 128;

struct Function {
  std::size_t inputs;
  double (*value)(const Arguments<double>&);
  // Null if the function is a step function.
  Dual (*with_slope)(const Arguments<Dual>&) = nullptr;
};

// `Body` is a lambda that takes either kind of number.
template <typename Body>
Function smooth(std::size_t inputs, Body /*unused*/) {
  return {inputs, [](const Arguments<double>& x) { return special::value_of(Body()(x)); },
          [](const Arguments<Dual>& x) -> Dual { return Body()(x); }};
}

template <typename T>
T gamma_area(const Arguments<T>& x, bool upper) {
  return special::exp(special::gamma_area<T>(x[0], {x[1], special::log(x[1])}).log_of(upper));
}

// A variate keeps its place in the distribution as the shape moves.
Dual moving_gamma_variate(const Arguments<Dual>& x) {
  const double drawn = special::gamma_log_variate(x[0].value, x[1].value);
  return {drawn, special::gamma_log_drift(x[0], drawn)};
}

const Function& function_of(const Attrs& attrs) {
  using namespace special;
  using Reals = const Arguments<double>&;
  static const std::unordered_map<std::string_view, Function> kFunctions = {
      {"gamma_lower", smooth(2, [](const auto& x) { return lt::gamma_area(x, false); })},
      {"gamma_upper", smooth(2, [](const auto& x) { return lt::gamma_area(x, true); })},
      {"beta_lower",
       smooth(3, [](const auto& x) { return exp(beta_area(x[0], x[1], x[2]).log_of(false)); })},
      {"gamma_log_quantile",
       smooth(2, [](const auto& x) { return gamma_log_quantile(x[0], x[1], false); })},
      {"gamma_log_upper_quantile",
       smooth(2, [](const auto& x) { return gamma_log_quantile(x[0], x[1], true); })},
      {"beta_logit_quantile",
       smooth(3, [](const auto& x) { return beta_logit_quantile(x[0], x[1], x[2]); })},
      {"poisson_entropy", smooth(1, [](const auto& x) { return poisson_entropy(x[0]); })},
      {"binomial_entropy",
       smooth(2, [](const auto& x) { return binomial_entropy(value_of(x[0]), x[1]); })},
      {"poisson_quantile", {2, [](Reals x) { return poisson_quantile(x[0], x[1]); }}},
      {"binomial_quantile", {3, [](Reals x) { return binomial_quantile(x[0], x[1], x[2]); }}},
      {"negative_binomial_quantile",
       {3, [](Reals x) { return negative_binomial_quantile(x[0], x[1], x[2]); }}},
      {"gamma_log_variate",
       {2, [](Reals x) { return gamma_log_variate(x[0], x[1]); }, moving_gamma_variate}},
      {"poisson_variate", {2, [](Reals x) { return poisson_variate(x[0], x[1]); }}},
      {"binomial_variate", {3, [](Reals x) { return binomial_variate(x[0], x[1], x[2]); }}},
      {"von_mises_variate", {2, [](Reals x) { return von_mises_variate(x[0], x[1]); }}},
  };
  return kFunctions.at(attrs.text("function"));
}

Spec special_shape(Call& c) {
  const std::size_t inputs = function_of(c.attrs).inputs;
  if (c.inputs.size() != inputs) c.refuse(ErrorKind::value, "this takes {} inputs.", inputs);
  return in_float64(c);
}

Tensor value(const Run& r) { return each_element(r, kGrain, function_of(r.attrs).value); }

Tensor slope(const Run& r) {
  const auto function = function_of(r.attrs).with_slope;
  const std::int64_t input = r.attrs.integer("input");
  return each_element(r, kGrain, [&](const Arguments<double>& x) {
    Arguments<Dual> moving = {x[0], x[1], x[2], x[3]};
    moving[input].slope = 1;
    return function(moving).slope;
  });
}

Value gradient(Backward& b) {
  Attrs attrs = b.self->attrs;
  if (function_of(attrs).with_slope == nullptr) return nullptr;
  attrs.set({"input", b.index});
  return call("mul", {b.grad, call("special_slope", b.self->inputs, attrs)});
}

const Registration kOps = {
    costing(kEachElement, pointwise("special", special_shape, value, gradient)),
    costing(kEachElement, pointwise("special_slope", special_shape, slope)),
};

}  // namespace
}  // namespace lt
