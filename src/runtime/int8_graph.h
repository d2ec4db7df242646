#pragma once

#include <functional>
#include <optional>

#include "kernels/quantized.h"
#include "runtime/int8_sites.h"

namespace lt {

// The uint8 coding for the value `node`, whose site has `key`. With none, it stays float.
using Calibration = std::function<std::optional<Coding>(const std::string& key, const Value& node)>;

struct Int8Graph {
  struct FloatOperation {
    std::string name, layer;
  };

  Values outputs;
  // The places of the model's tensors that an integer kernel could take as its weight.
  std::vector<int> weights;
  // The arithmetic on the input that is still float.
  std::vector<FloatOperation> floats;
};

// Builds a forward pass anew, with integer kernels wherever there are any, and conversions around
// the rest. The pass itself is unchanged, and nothing is computed.
Int8Graph in_integers(const ForwardPass& pass, const Calibration& calibration);

}  // namespace lt
