#pragma once

#include "runtime/program.h"

namespace lt {

// Runs the steps, freeing each result at its last use. Returns the results of the kept steps, and
// null for the others. The graph is not changed.
std::vector<Buffer> execute(const Program& program);

}  // namespace lt
