#pragma once

#include "graph/node.h"

namespace lt {

// A new version of a variable, or with no `slot` a new variable. It holds the value of `x`, and no
// gradient flows back to `x`.
Value variable(const Value& x, bool requires_grad, std::shared_ptr<GradSlot> slot = nullptr);

struct Gradients {
  // For each variable reached, what its gradient is to become: the former one plus this pass's.
  std::vector<std::shared_ptr<GradSlot>> slots;
  Values totals;
  // The nodes that the pass goes through.
  Values path;
};

// Builds the backward pass from `root` as more graph. Nothing is computed or changed. `seed` is the
// gradient of `root`, and may be null if that has one element.
Gradients differentiate(const Value& root, Value seed);

// Whether a backward pass from `root` would be possible.
bool can_differentiate(const Value& root);

}  // namespace lt
