#pragma once

#include <optional>

#include "graph/batch.h"
#include "graph/node.h"

namespace lt {

// Results up to this size are cheaper to keep than to think about.
inline constexpr std::int64_t kSmallBytes = std::int64_t{64} << 10U;

struct Step {
  Value node;
  std::vector<int> inputs;  // earlier steps; none if the node already has its value
  bool kept = false;        // the result outlives the run
  bool wished = false;      // and this one is worth keeping, if there is room
  bool channels_last = false;
  std::optional<Cut> cut{};

  // For a step that runs on this rank's samples, where `node` has their shape: the node of the
  // whole batch, how the result is shared out, and where it starts along that axis. See shares.h.
  Value whole{};
  BatchAxis share{};
  std::int64_t start = 0;
  bool borrowed = false;  // a view of a kept result, which need not be copied to be stored

  [[nodiscard]] bool given() const { return node->value != nullptr; }
  // Whether it is made chunk by chunk, as opposed to whole or by merging.
  [[nodiscard]] bool streams() const { return cut && cut->split.output != kWhole; }
};

// The part of the graph that some roots need, as a list in the order of creation.
struct Program {
  explicit Program(const Values& roots);

  // Removes the steps that no kept or wished step needs.
  void prune();
  // Decides how each step would be cut, if the batch has to be split.
  void find_cuts();
  // Works out which results will have the channels last, and so need no copy for a convolution.
  void find_layouts();

  // Whether input `i` of `step` can be handed over chunk by chunk.
  [[nodiscard]] bool streams_into(const Step& step, std::size_t i) const;
  // Whether the step has a batch for an input, and yet must run whole.
  [[nodiscard]] bool blocks(const Step& step) const;

  // The device whose memory the budget is for: the GPU, if any step runs there.
  Device device = Device::cpu;
  std::vector<Step> steps;
  // The nodes of the graph as it was built, and for each step the one whose value it gives. A
  // rewrite puts a node of its own in a step.
  Values built, targets;
  // If the batch is shared among ranks: a digest of what they will exchange.
  std::optional<std::int64_t> agenda;
};

}  // namespace lt
