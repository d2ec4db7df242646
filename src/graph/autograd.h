#pragma once

#include "graph/node.h"

namespace lt {

// A new version of a variable, or with no `slot` a new variable. It holds the value of `x`, and no
// gradient flows back to `x`.
Value variable(const Value& x, bool requires_grad, std::shared_ptr<GradSlot> slot = nullptr);

struct Gradients {
  // Each variable reached, and this pass's gradient for it.
  std::vector<std::shared_ptr<GradSlot>> slots;
  Values terms;
  // The nodes that the pass goes through.
  Values path;
};

// Builds the backward pass from `root` as more graph. Nothing is computed or changed. `seed` is the
// gradient of `root`, and may be null if that has one element. With `hooks`, those of the nodes on
// the way are called; those of the variables never are.
Gradients differentiate(const Value& root, Value seed, bool hooks);

// `grad`, after each of the hooks has had its say.
Value through_hooks(Hooks hooks, Value grad);

// Whether a backward pass from `root` would be possible.
bool can_differentiate(const Value& root);

}  // namespace lt
