#pragma once

#include "runtime/program.h"

// How a run treats the checks of ops/validation.h. A value does not wait for the verdicts that it
// rests on, which would couple the samples. They are counted beside it, chunk by chunk, and the run
// is refused at its end, before any node has changed.
namespace lt {

// The rewrite that does so. Returns whether it changed anything.
bool set_verdicts_aside(Program& program);

// Throws for the earliest verdict that has failed, after letting go of the results and running
// again to find its first violation. It waits for a GPU, if there is a verdict.
void expect_valid(const Program& program, std::vector<Buffer>& results);

// The verdicts that evaluating `root` would reach.
Values pending_verdicts(const Value& root);

// Whether `x` needs no computing but that of the nodes from the serial `since` on. Older ones must
// have values, or be constants or other views and copies of values.
bool is_at_hand(const Value& x, std::uint64_t since);

}  // namespace lt
