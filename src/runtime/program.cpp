#include "runtime/program.h"

#include <algorithm>

namespace lt {

Program::Program(const Values& roots) {
  const Values nodes = collect(roots, [](const Node& node) { return !node.value; });
  const auto position = [&](const Value& node) {
    const auto serial = [](const Value& other) { return other->serial; };
    return static_cast<int>(std::ranges::lower_bound(nodes, node->serial, {}, serial) -
                            nodes.begin());
  };
  steps.reserve(nodes.size());
  for (const Value& node : nodes) {
    Step& step = steps.emplace_back(Step{node, {}});
    if (node->value) continue;
    for (const Value& input : node->inputs) step.inputs.push_back(position(input));
  }
  for (const Value& root : roots) steps[position(root)].kept = !root->value;
}

}  // namespace lt
