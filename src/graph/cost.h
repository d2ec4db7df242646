#pragma once

#include <cstdint>

#include "base/shape.h"

namespace lt {

struct Node;
struct Split;

// A node as it would run on `samples` of the `of` in its batch, or whole if `split` is null.
struct Chunk {
  const Node& node;
  const Split* split = nullptr;
  std::int64_t samples = 1, of = 1;
  // Bit i is set if input i is known to be dense, with the channels last.
  std::uint64_t channels_last = 0;

  [[nodiscard]] Shape input_shape(std::size_t i) const;
  [[nodiscard]] std::int64_t input_bytes(std::size_t i) const;
  [[nodiscard]] std::int64_t inputs_bytes() const;
  [[nodiscard]] std::int64_t output_bytes() const;
  // What it takes to copy the inputs that may not have the channels last.
  [[nodiscard]] std::int64_t layout_bytes() const;
};

// What the planner needs to know of a kernel.
struct Cost {
  enum class Result : std::uint8_t {
    fresh,
    in_place,      // takes the first input's memory, if that is at its last use
    view,          // of the first input, or of nothing
    view_or_copy,  // depending on the input's layout
  };

  // Whether a result with 4 axes has the channels last.
  enum class Layout : std::uint8_t { unknown, like_inputs, channels_last };

  Result result = Result::fresh;
  // The most bytes that it needs while it runs, beyond its inputs and its result. Null is a
  // cautious guess: as much again as those.
  std::int64_t (*scratch)(const Chunk&) = nullptr;
  // Arithmetic, where that takes longer than moving the data.
  double (*flops)(const Node&) = nullptr;
  Layout layout = Layout::unknown;
};

inline std::int64_t no_scratch(const Chunk& /*unused*/) { return 0; }
inline std::int64_t layout_scratch(const Chunk& chunk) { return chunk.layout_bytes(); }

inline constexpr Cost kLean = {.scratch = no_scratch};
inline constexpr Cost kPointwise = {.scratch = no_scratch, .layout = Cost::Layout::like_inputs};
inline constexpr Cost kInPlace = {
    .result = Cost::Result::in_place, .scratch = no_scratch, .layout = Cost::Layout::like_inputs};
inline constexpr Cost kView = {.result = Cost::Result::view, .scratch = no_scratch};

}  // namespace lt
