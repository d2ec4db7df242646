#include "runtime/verdicts.h"

#include <ATen/core/Tensor.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "graph/op.h"
#include "ops/validation.h"
#include "runtime/evaluate.h"

namespace lt {
namespace {

bool awaits(const Node& node, std::string_view name) {
  return !node.value && node.op->name == name;
}

// As R would print it, with the fewest digits that tell it from its neighbours.
std::string number_text(double x) {
  if (std::isnan(x)) return "NA or NaN";
  if (std::isinf(x)) return x > 0 ? "Inf" : "-Inf";
  const bool is_single = std::abs(x) < 1e38 && static_cast<float>(x) == x && x != std::floor(x);
  return is_single ? fmt::to_string(static_cast<float>(x)) : fmt::to_string(x);
}

// The verdict's settings hold the words: the "claim" that failed, what was "found", the "unit" that
// is counted, and the "source" of the check. With nothing "found", there is no one number to show.
[[noreturn]] void refuse(const Node& verdict, std::int64_t count) {
  const NoGrad no_grad;
  Values inputs = verdict.inputs;
  for (Value& input : inputs) input = with_known_shape(input);
  const Shape shape = inputs.back()->spec.shape;
  const Attrs& words = verdict.attrs;
  const Value first = first_violation(inputs, words);
  evaluate({first});

  Violation violation = read_violation(*first, shape);
  for (std::int64_t& index : violation.position) ++index;
  const std::string found =
      words.has("found") ? fmt::format("{} {}", words.text("found"), number_text(violation.value))
                         : "that fails";
  const std::string where = shape.empty() ? "."
                                          : fmt::format(" at [{}].\nThis fails for {} of {} {}.",
                                                        fmt::join(violation.position, ", "), count,
                                                        count_of(shape), words.text("unit"));
  fail(ErrorKind::value, "{}, but {}{}{}", words.text("claim"), found, where,
       words.has("source") ? "\n" + words.text("source") : "");
}

}  // namespace

bool set_verdicts_aside(Program& program) {
  bool changed = false;
  for (Step& step : program.steps) {
    if (awaits(*step.node, "violations")) {
      step.kept = true;
      step.wished = false;
    } else if (awaits(*step.node, "checked")) {
      step.node = call("clone", {step.node->inputs[0]});
      step.inputs.resize(1);
      changed = true;
    }
  }
  return changed;
}

void expect_valid(const Program& program, std::vector<Buffer>& results) {
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!results[i] || !awaits(*program.targets[i], "violations")) continue;
    const auto count = results[i]->item<std::int64_t>();
    if (count == 0) continue;
    results.clear();
    refuse(*program.targets[i], count);
  }
}

Values pending_verdicts(const Value& root) {
  Values verdicts = collect({root}, [](const Node& node) { return !node.value; });
  std::erase_if(verdicts, [](const Value& node) { return !awaits(*node, "violations"); });
  return verdicts;
}

bool is_at_hand(const Value& x, std::uint64_t since) {
  static constexpr std::array<std::string_view, 12> kCopies = {
      "full",       "variable", "clone",   "detach",  "cast",   "transfer",
      "contiguous", "reshape",  "squeeze", "permute", "expand", "narrow"};
  const auto passes = [&](const Node& node) {
    return !node.value && (node.serial >= since || std::ranges::count(kCopies, node.op->name) > 0);
  };
  return std::ranges::all_of(collect({x}, passes),
                             [&](const Value& node) { return node->value || passes(*node); });
}

}  // namespace lt
