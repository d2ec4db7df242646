#pragma once

#include <cstdint>
#include <vector>

namespace lt {

// In place of an axis: an input that every chunk sees whole, or an output that is merged.
inline constexpr int kWhole = -1;

// The axis of a value that runs over the samples of a batch. It may hold several elements for each.
struct BatchAxis {
  int axis = kWhole;
  std::int64_t samples = 0;

  [[nodiscard]] bool splittable() const { return axis != kWhole && samples > 1; }
};

// How the partial results of the chunks make the whole result.
enum class Merge : std::uint8_t { sum, product, max, min, logsumexp, moments };

// One way to run an operation in chunks: cut each input along its axis here, and the results are
// either slices of the output along `output`, or partial results to merge.
struct Split {
  std::vector<int> inputs;
  int output = kWhole;
  Merge merge = Merge::sum;
};

// An operation's batch rule is every way in which it can be cut. With none, it runs whole.
using Splits = std::vector<Split>;

}  // namespace lt
