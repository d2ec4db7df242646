#include "graph/batch.h"

#include <algorithm>

#include "graph/autograd.h"
#include "graph/op.h"

namespace lt {
namespace {

// A selection can be cut along its own axis only, and is then as long as its chunk of the mask
// says.
bool divides(const Spec& spec, int axis, std::int64_t samples) {
  if (spec.ragged()) return axis == 0;
  return axis == kWhole || (spec.shape[axis] % samples == 0 && count_of(spec.shape) > 0);
}

bool can_cut(const Node& node, const Split& split, std::int64_t samples) {
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (!divides(node.inputs[i]->spec, split.inputs[i], samples)) return false;
  }
  return samples > 1 && divides(node.spec, split.output, samples);
}

}  // namespace

std::optional<Cut> cut_following(const Node& node, std::span<const BatchAxis> inputs) {
  if (std::ranges::none_of(inputs, &BatchAxis::splittable)) return std::nullopt;
  std::optional<Cut> best;
  std::int64_t most = 0;
  for (const Split& split : splits_of(node)) {
    std::int64_t samples = 0;
    std::int64_t followed = 0;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i].splittable() || inputs[i].axis != split.inputs[i]) continue;
      if (samples == 0) samples = inputs[i].samples;
      if (samples == inputs[i].samples) followed += node.inputs[i]->spec.bytes();
    }
    if (followed > most && can_cut(node, split, samples)) {
      most = followed;
      best = Cut{split, samples};
    }
  }
  return best;
}

std::optional<Cut> cut_giving(const Node& node, BatchAxis wanted) {
  if (!wanted.splittable()) return std::nullopt;
  for (Split& split : splits_of(node)) {
    if (split.output == wanted.axis && can_cut(node, split, wanted.samples)) {
      return Cut{std::move(split), wanted.samples};
    }
  }
  return std::nullopt;
}

void follow_batch(Node& node) {
  const auto source =
      std::ranges::find_if(node.inputs, [](const Value& x) { return x->batch.splittable(); });
  if (source == node.inputs.end()) return;
  std::vector<BatchAxis> axes;
  axes.reserve(node.inputs.size());
  for (const Value& input : node.inputs) axes.push_back(input->batch);
  if (const auto cut = cut_following(node, axes)) {
    node.batch = cut->output();
  } else if (node.spec.rank() == (*source)->spec.rank() && !node.spec.ragged()) {
    // The operation runs whole, but what follows it can likely be cut along the same axis again.
    const int axis = (*source)->batch.axis;
    node.batch = {axis, node.spec.shape[axis]};
  }
}

std::optional<std::pair<std::int64_t, std::int64_t>> different_batches(const Values& inputs) {
  std::int64_t first = 0;
  for (const Value& input : inputs) {
    if (!input->batch.splittable() || input->spec.ragged()) continue;
    const std::int64_t length = input->spec.shape[input->batch.axis];
    if (first != 0 && length != first) return std::pair(first, length);
    first = length;
  }
  return std::nullopt;
}

Value marked(const Value& x, std::int64_t axis) {
  const Call request{"lazy", {x}, {}};
  const auto own = static_cast<int>(request.axis(axis, x->spec.rank()));
  // A variable stays the same variable, so that its gradient can be read under either name.
  Value node = x->slot ? variable(x, x->requires_grad, x->slot) : call("clone", {x});
  node->batch = {own, x->spec.shape[own]};
  return node;
}

}  // namespace lt
