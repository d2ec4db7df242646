#pragma once

#include "runtime/program.h"

// Running a program whose batch is shared among ranks.
//
// Every rank builds the whole batch's graph, but its data nodes hold only that rank's samples. A
// share is then a chunk like any other: an operation runs on it by its batch rule, and partial
// results are merged across the ranks. An input that is needed whole is gathered first.
namespace lt {

// Rewrites the program as this rank's part of it, with steps for the exchanges, and sets its
// `agenda`. The planner can split the result further. Does nothing if no input is a share.
//
// The exchanges depend on the graph alone, and each takes the one before it as an input. So all
// ranks go through them in one order, whatever their plans.
void share_out(Program& program);

}  // namespace lt
