#pragma once

#include <string_view>

#include "graph/node.h"
#include "runtime/budget.h"

// Where graphs are run.
namespace lt {

// Gives each root its value. On an error, no node changes.
void evaluate(const Values& roots);

// Adds the gradient of `root` to those of its variables: all of them, or on an error none.
void backward(const Value& root, const Value& seed, bool retain_graph);

// What evaluate() or backward() would do. Nothing is computed, and no hook is called.
struct Preview {
  Program program;
  BudgetedPlan chosen;
};
Preview preview(const Value& root, bool is_backward);

// call(), after finding the lengths of any boolean selections that the operation needs to know.
Value apply(std::string_view name, Values inputs, Attrs attrs);

// Evaluates the mask, if `x` is a boolean selection.
Shape known_shape(const Value& x);
Value with_known_shape(const Value& x);

// Makes the graph under `held` let go of its data, by evaluating the values older than the serial
// `before` that keep more memory alive while pending than they would take. One that fails stays
// pending, and fails again when it is read.
void settle(const Values& held, std::uint64_t before);

// Evaluates the running statistics among `held` whose batches' moments are all known.
void settle_statistics(const Values& held);

}  // namespace lt
