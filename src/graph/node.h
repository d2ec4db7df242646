#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "base/device.h"
#include "base/dtype.h"
#include "base/shape.h"
#include "graph/attrs.h"
#include "graph/split.h"

namespace at {
class Tensor;
}

namespace lt {

struct Check;
struct Node;
struct Op;

using Value = std::shared_ptr<Node>;
using Values = std::vector<Value>;

// Behind a pointer, so that only the files that compute pay for compiling LibTorch's headers.
using Buffer = std::shared_ptr<const at::Tensor>;

// What is known of a value without computing it.
struct Spec {
  Shape shape;
  DType dtype = DType::float32;
  Device device = Device::cpu;
  // For a boolean selection, whose first length is kRagged: the node that counts its mask.
  Value length{};

  [[nodiscard]] std::int64_t rank() const { return static_cast<std::int64_t>(shape.size()); }
  [[nodiscard]] bool ragged() const { return !shape.empty() && shape[0] == kRagged; }
  // A selection is taken to be as long as it can be.
  [[nodiscard]] std::int64_t bytes() const;
};

// Each is given a gradient, and returns another to take its place, or null.
using Hooks = std::vector<std::function<Value(const Value&)>>;

// Where a variable's gradient accumulates. Every version of the variable shares it.
struct GradSlot {
  Value grad;
  Hooks hooks;
};

// One value of the graph. What it stands for never changes: an update makes a new node.
struct Node {
  Node();
  Node(const Node&) = delete;
  Node(Node&&) = delete;
  Node& operator=(const Node&) = delete;
  Node& operator=(Node&&) = delete;
  // Works in a loop, so that no depth of graph overflows the stack.
  ~Node();

  const Op* op = nullptr;  // null for data
  Attrs attrs;
  Values inputs;  // let go once the value is kept and no gradient has to pass
  Spec spec;
  Buffer value;  // null while pending

  // Order of creation, which is a topological order.
  std::uint64_t serial;

  std::shared_ptr<GradSlot> slot;  // set on variables
  bool requires_grad = false;
  bool spent = false;  // a backward pass has gone through and given up the graph

  bool keep = false;      // worth keeping when it is computed on the way to something else
  bool computed = false;  // has been computed before, kept or not

  // Made of plain numbers or arrays that were given no device, so it goes to that of its consumer.
  bool loose = false;
  // The checks on the GPU that its value rests on. See ops/checks.h.
  mutable std::vector<std::shared_ptr<Check>> checks;

  BatchAxis batch;
  // Set if `value` holds only this rank's samples. `spec` is still that of the whole batch.
  BatchAxis share;
  Hooks hooks;  // a variable's are in its slot

  // Set on the node of a gradient kernel: the operation it belongs to, and its batch rule.
  const Op* forward = nullptr;
  Splits splits;

  // On a mask, the count that its selections share.
  std::weak_ptr<Node> count;

  // Whether a backward pass may still go from this node to its inputs.
  [[nodiscard]] bool passes_gradient() const { return requires_grad && !slot && !spent; }
};

// The serial that the next node will get.
std::uint64_t next_serial();

// The roots and all that they reach through nodes for which `descend` holds, oldest first.
Values collect(const Values& roots, const std::function<bool(const Node&)>& descend);

}  // namespace lt
