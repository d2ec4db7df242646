#pragma once

#include "graph/node.h"

namespace lt {

struct Step {
  Value node;
  std::vector<int> inputs;  // earlier steps; none if the node already has its value
  bool kept = false;        // the result outlives the run
};

// The part of the graph that some roots need, as a list in the order of creation.
struct Program {
  explicit Program(const Values& roots);

  std::vector<Step> steps;
};

}  // namespace lt
