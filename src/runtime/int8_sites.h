#pragma once

#include <string>
#include <unordered_map>

#include "graph/node.h"

// Names for the values of a model's forward pass, under which their calibration is kept.
namespace lt {

struct ModelTensor {
  std::string layer;  // the path of the module that has it
  Value node;         // as the forward pass saw it
  // For a quantized weight, its int8 values and a scale for each filter. Otherwise null.
  Value bytes{}, scales{};
};

struct ForwardPass {
  Values outputs;
  std::vector<ModelTensor> tensors;
  std::uint64_t first_serial = 0;  // older nodes are its inputs, or its tensors
};

// A key is the last layer on the way to a value, and its operation: "encoder.bn1/relu", and then
// "encoder.bn1/relu/2" for a second. An operation that only moves or resamples its input has that
// input's key, so keys are the same for any size of image, even where a model pads or resizes some
// and not others. Keys are stored in users' files: these rules and the names in them must last.
struct Site {
  std::string key, layer;
  std::uint64_t layer_serial = 0;
  bool pending = false;   // an operation of the pass, still to be computed
  bool constant = false;  // it rests on the model's tensors alone
  int uses = 0;
  int tensor = -1;  // its place among the model's tensors
};

class Sites {
 public:
  explicit Sites(const ForwardPass& pass);

  // Oldest first.
  [[nodiscard]] const Values& nodes() const { return nodes_; }
  [[nodiscard]] const Site& operator[](const Value& node) const { return sites_.at(node.get()); }

 private:
  Values nodes_;
  std::unordered_map<const Node*, Site> sites_;
};

// Whether each element of the result is one of the first input's, or 0.
bool only_moves(const Node& node);

}  // namespace lt
