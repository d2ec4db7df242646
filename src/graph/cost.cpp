#include "graph/cost.h"

#include "graph/node.h"

namespace lt {

Shape Chunk::input_shape(std::size_t i) const {
  Shape shape = node.inputs[i]->spec.shape;
  if (split != nullptr && split->inputs[i] != kWhole) {
    shape[split->inputs[i]] = shape[split->inputs[i]] / of * samples;
  }
  return shape;
}

std::int64_t Chunk::input_bytes(std::size_t i) const {
  const std::int64_t whole = node.inputs[i]->spec.bytes();
  return split != nullptr && split->inputs[i] != kWhole ? whole / of * samples : whole;
}

std::int64_t Chunk::inputs_bytes() const {
  std::int64_t bytes = 0;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) bytes += input_bytes(i);
  return bytes;
}

std::int64_t Chunk::output_bytes() const {
  const std::int64_t whole = node.spec.bytes();
  return split != nullptr && split->output != kWhole ? whole / of * samples : whole;
}

std::int64_t Chunk::layout_bytes() const {
  std::int64_t bytes = 0;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (i >= 64 || (channels_last >> i & 1U) == 0) bytes += input_bytes(i);
  }
  return bytes;
}

}  // namespace lt
