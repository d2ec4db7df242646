#include "graph/node.h"

#include <algorithm>
#include <unordered_set>

namespace lt {
namespace {

std::uint64_t serials = 0;

}  // namespace

std::int64_t Spec::bytes() const {
  const std::int64_t rows = ragged() ? length->attrs.integer("most") : 1;
  return rows * count_of(shape) * size_of(dtype);
}

std::uint64_t next_serial() { return serials; }

Node::Node() : serial(serials++) {}

Node::~Node() {
  Values orphans = std::move(inputs);
  if (spec.length) orphans.push_back(std::move(spec.length));
  while (!orphans.empty()) {
    const Value node = std::move(orphans.back());
    orphans.pop_back();
    if (node.use_count() != 1) continue;
    for (Value& input : node->inputs) orphans.push_back(std::move(input));
    node->inputs.clear();
    if (node->spec.length) orphans.push_back(std::move(node->spec.length));
  }
}

Values collect(const Values& roots, const std::function<bool(const Node&)>& descend) {
  Values found;
  std::unordered_set<const Node*> seen;
  const auto visit = [&](const Values& nodes) {
    for (const Value& node : nodes) {
      if (seen.insert(node.get()).second) found.push_back(node);
    }
  };
  visit(roots);
  for (std::size_t next = 0; next != found.size();) {
    const Node& node = *found[next++];
    if (descend(node)) visit(node.inputs);
  }
  std::ranges::sort(found, {}, [](const Value& node) { return node->serial; });
  return found;
}

}  // namespace lt
