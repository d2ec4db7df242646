#pragma once

#include <span>

#include "graph/node.h"

// Checks of values against a constraint, as part of the graph.
//
// A verdict is a "violations" node: the count of the elements of its first input that lie outside
// the setting "range", or at which its second input is false. It splits like any sum. A "checked"
// node is its first input, resting on the verdicts that follow. runtime/verdicts.h acts on both.
namespace lt {

// The setting "range".
struct Range {
  double low, high;
  bool has_low, has_high;  // whether the ends themselves are inside
  bool whole;

  explicit Range(std::span<const double, 5> x)
      : low(x[0]), high(x[1]), has_low(x[2] != 0), has_high(x[3] != 0), whole(x[4] != 0) {}
  bool operator==(const Range&) const = default;
};

// Whether the node has a value that can be read where it lies, and all of it is in the range.
bool is_plainly_inside(const Node& node, const Range& range);

// The first element, in row-major order, that a verdict counts. `inputs` are the verdict's, with
// their shapes known. The result is for read_violation(), and splits as the verdict does.
Value first_violation(Values inputs, const Attrs& attrs);

struct Violation {
  Shape position;  // from 0
  double value = 0;
};

// Of a first_violation() that has been evaluated, among elements of `shape`.
Violation read_violation(const Node& found, const Shape& shape);

}  // namespace lt
