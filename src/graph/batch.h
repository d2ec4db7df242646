#pragma once

#include <optional>
#include <span>

#include "graph/node.h"

// Following the batch axis through operations. A mark is only ever a hint of where to cut: results
// rest on the operations' batch rules alone.
namespace lt {

// A way to run a node in chunks of a batch of `samples`.
struct Cut {
  Split split;
  std::int64_t samples = 0;

  [[nodiscard]] BatchAxis output() const {
    return split.output == kWhole ? BatchAxis{} : BatchAxis{split.output, samples};
  }
};

// The cut that follows the batch axes of the most input data, if there is one.
std::optional<Cut> cut_following(const Node& node, std::span<const BatchAxis> inputs);

// A cut whose results are the chunks of the node's value along `wanted`, if there is one.
std::optional<Cut> cut_giving(const Node& node, BatchAxis wanted);

// Sets the batch axis of a new node from those of its inputs.
void follow_batch(Node& node);

// Two of the inputs' batch sizes that differ, if any do.
std::optional<std::pair<std::int64_t, std::int64_t>> different_batches(const Values& inputs);

// The same value, with `axis` marked as its batch axis.
Value marked(const Value& x, std::int64_t axis);

}  // namespace lt
