#include <cmath>

#include "check.h"
#include "graph/broadcast.h"
#include "runtime/evaluate.h"
#include "runtime/host.h"
#include "runtime/optimizer.h"

namespace lt::check {
namespace {

Value generated(std::string_view name, const Shape& shape, DType dtype, Device device,
                Attrs attrs) {
  attrs.set({"shape", shape});
  attrs.set({"dtype", dtype});
  attrs.set({"device", name_of(device)});
  return call(name, {}, attrs);
}

std::vector<double> values_of(const Value& x) {
  std::vector<double> values(count_of(x->spec.shape));
  to_host(*evaluated(x), DType::float64, Order::row_major, values.data());
  return values;
}

}  // namespace

Value evaluated(const Value& x) {
  evaluate({x});
  return x;
}

Value normal(const Shape& shape, DType dtype, Device device, int key) {
  return evaluated(generated("randn", shape, dtype, device, {{"key", key}}));
}

Value integers(const Shape& shape, std::int64_t high, Device device, int key) {
  const Attrs attrs = {{"key", key}, {"low", 0}, {"high", high}};
  return evaluated(generated("randint", shape, DType::int64, device, attrs));
}

Value filled(const Shape& shape, double value, DType dtype, Device device) {
  return generated("full", shape, dtype, device, {{"value", value}});
}

Value laid_out(const Value& x, bool channels_last) {
  return evaluated(channels_last ? call("contiguous", {x}) : x);
}

Value total(const Value& x) { return call("reduce", {x}, {{"kind", "sum"}}); }

Value mean_cross_entropy(const Value& scores, const Value& target, const Shape& void_ids) {
  const Attrs attrs = {{"void", void_ids}};
  const Value ones = filled({scores->spec.shape[1]}, 1, scores->spec.dtype, scores->spec.device);
  return call(
      "div", {total(call("cross_entropy", {scores, target}, attrs)),
              call("clamp_min", {total(call("pixel_weights", {target, ones}, attrs)), number(1)})});
}

Value batch_norm(const Value& x, const Value& weight, const Value& bias) {
  return call("batch_norm", {x, call("moments", {x}), weight, bias},
              {{"eps", 1e-5}, {"training", true}});
}

Value tutorial_accuracy(const Value& scores, const Value& target, std::int64_t void_id) {
  const Value mask = call("ne", {target, number(static_cast<double>(void_id))});
  const Value classes = call("reduce", {scores}, {{"kind", "argmax"}, {"dims", Shape{1}}});
  const Value hits = call("eq", {call("select", {classes, mask}), call("select", {target, mask})});
  return call("reduce", {cast(hits, DType::float32)}, {{"kind", "mean"}});
}

Value dropout(const Value& x, int key) {
  const Attrs attrs = {{"key", key}, {"p", 0.5}};
  const Value kept = generated("bernoulli", x->spec.shape, DType::boolean, x->spec.device, attrs);
  return call("mul", {call("mul", {x, kept}), number(2)});
}

Attrs ctc_targets(const Shape& shape, std::int64_t length, bool ragged) {
  Shape frames;
  Shape lengths;
  std::int64_t count = 0;
  for (std::int64_t i = 0; i < shape[1]; ++i) {
    const std::int64_t share = ragged ? 1 + i : 1;
    frames.push_back(shape[0] / share);
    lengths.push_back(length / share / share);
    count += lengths.back();
  }
  const Value labels = call("add", {integers({count}, shape[2] - 1, Device::cpu, 8), number(1)});
  return {{"frames", frames},
          {"lengths", lengths},
          {"labels", values_of(labels)},
          {"blank", 0},
          {"warns", true}};
}

Value ctc_loss(const Value& scores, const Attrs& targets, bool softmax) {
  const Value input = softmax ? call("log_softmax", {scores}, {{"dim", 2}}) : scores;
  return total(call("ctc_loss", {input}, targets));
}

void adamw(Values& weights, Values& state, int step) {
  for (std::size_t i = state.size(); i < 2 * weights.size(); ++i) {
    const Spec& spec = weights[i / 2]->spec;
    state.push_back(evaluated(filled(spec.shape, 0, spec.dtype, spec.device)));
  }
  const AdamwSettings settings{1e-2, 0.9, 0.99, 1e-5, 0.01, static_cast<double>(step)};
  std::vector<AdamwSlot> slots;
  slots.reserve(weights.size());
  for (std::size_t i = 0; i < weights.size(); ++i) {
    slots.push_back({settings, weights[i], state[2 * i], state[2 * i + 1]});
  }
  adamw_step(slots, [] {});
}

double relative_error(const Values& actual, const Values& expected) {
  double difference = 0;
  double reference = 1e-300;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const std::vector<double> found = values_of(actual.at(i));
    const std::vector<double> wanted = values_of(expected[i]);
    for (std::size_t j = 0; j < wanted.size(); ++j) {
      if (std::isnan(found.at(j)) && std::isnan(wanted[j])) continue;
      difference += (found[j] - wanted[j]) * (found[j] - wanted[j]);
      reference += wanted[j] * wanted[j];
    }
  }
  return std::sqrt(difference / reference);
}

}  // namespace lt::check
