#include "runtime/evaluate.h"

#include <algorithm>

#include "graph/autograd.h"
#include "graph/op.h"
#include "runtime/executor.h"
#include "runtime/host.h"
#include "runtime/program.h"

namespace lt {
namespace {

bool is_pending(const Node& node) { return !node.value; }

bool is_small(const Node& node) { return node.spec.bytes() <= kSmallBytes; }

// A small result of large inputs, such as a loss or a batch's statistics.
bool is_summary(const Node& node) {
  return is_small(node) &&
         !std::ranges::all_of(node.inputs, [](const Value& input) { return is_small(*input); });
}

// A value that is being computed a second time for a new consumer will likely be wanted a third.
void keep_repeats(Program& program) {
  for (const Step& step : program.steps) {
    if (!is_pending(*step.node) || step.node->computed) continue;
    for (const int input : step.inputs) {
      Step& source = program.steps[input];
      source.kept |= source.node->computed && is_pending(*source.node);
    }
  }
}

void run(const Values& roots, bool is_backward, std::uint64_t first_gradient) {
  Program program(roots);
  for (Step& step : program.steps) {
    const Node& node = *step.node;
    if (is_pending(node) && node.serial < first_gradient)
      step.kept |= node.keep || is_summary(node);
  }
  if (!is_backward) keep_repeats(program);

  std::vector<Buffer> results = execute(program);
  for (std::size_t i = 0; i < results.size(); ++i) {
    Node& node = *program.steps[i].node;
    node.computed = true;
    if (!results[i]) continue;
    node.value = std::move(results[i]);
    if (!node.passes_gradient()) node.inputs.clear();
  }
}

bool same_selection(const Values& inputs) {
  const auto first = std::ranges::find_if(inputs, [](const Value& x) { return x->spec.ragged(); });
  if (first == inputs.end()) return true;
  const Spec& selection = (*first)->spec;
  return std::ranges::all_of(inputs, [&](const Value& x) {
    const Spec& spec = x->spec;
    if (spec.ragged()) return spec.length == selection.length && spec.rank() == selection.rank();
    return spec.rank() < selection.rank() ||
           (spec.rank() == selection.rank() && spec.shape[0] == 1);
  });
}

bool pins_more_than_itself(const Value& x) {
  std::int64_t pinned = 0;
  for (const Value& node : collect({x}, is_pending)) {
    if (node->value && !node->slot) pinned += node->spec.bytes();
  }
  return pinned > 2 * x->spec.bytes();
}

bool try_evaluate(const Values& roots) {
  try {
    evaluate(roots);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

void evaluate(const Values& roots) {
  if (std::ranges::any_of(roots, [](const Value& root) { return is_pending(*root); })) {
    run(roots, false, next_serial());
  }
}

void backward(const Value& root, const Value& seed, bool retain_graph) {
  const std::uint64_t first_gradient = next_serial();
  Gradients gradients = differentiate(with_known_shape(root), seed ? with_known_shape(seed) : seed);
  Values roots = gradients.totals;
  if (is_small(*root)) roots.push_back(root);
  run(roots, true, first_gradient);

  for (std::size_t i = 0; i < gradients.slots.size(); ++i) {
    gradients.slots[i]->grad = gradients.totals[i];
  }
  if (retain_graph) return;
  for (const Value& node : gradients.path) {
    node->spent = !node->slot;
    if (node->value) node->inputs.clear();
  }
}

Shape known_shape(const Value& x) {
  Shape shape = x->spec.shape;
  if (x->spec.ragged()) {
    evaluate({x->spec.length});
    to_host(*x->spec.length, DType::int64, Order::row_major, shape.data());
  }
  return shape;
}

Value with_known_shape(const Value& x) {
  return x->spec.ragged() ? call("sized", {x}, {{"shape", known_shape(x)}}) : x;
}

Value apply(std::string_view name, Values inputs, Attrs attrs) {
  if (!op_named(name).ragged || !same_selection(inputs)) {
    for (Value& input : inputs) input = with_known_shape(input);
  }
  return call(name, std::move(inputs), std::move(attrs));
}

void settle(const Values& held, std::uint64_t before) {
  Values small;
  for (const Value& node : collect(held, [&](const Node& x) { return x.serial >= before; })) {
    // What a backward pass can still go through has to stay, as it does in PyTorch.
    if (node->serial >= before || node->inputs.empty() || can_differentiate(node)) continue;
    node->spent = node->requires_grad && !node->slot;
    if (node->value) {
      node->inputs.clear();
    } else if (is_small(*node)) {
      small.push_back(node);
    } else if (pins_more_than_itself(node)) {
      try_evaluate(Values(1, node));
    }
  }
  // Together if possible, since they often share one forward pass.
  if (try_evaluate(small)) return;
  for (const Value& node : small) try_evaluate(Values(1, node));
}

}  // namespace lt
