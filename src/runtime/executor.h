#pragma once

#include "runtime/plan.h"

namespace lt {

// Runs a plan, freeing each result at its last use. Returns the results of the kept steps, and null
// for the others. The graph is not changed.
std::vector<Buffer> execute(const Program& program, const Plan& plan);

}  // namespace lt
