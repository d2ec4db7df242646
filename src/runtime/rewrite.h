#pragma once

#include "runtime/program.h"

// Rewrites change a program and never the graph, and give the same values up to rounding. Each
// returns whether it changed anything, in which case the program has steps to prune.
namespace lt {

// Moves batch norm with fixed statistics, a residual sum and a ReLU or its gradient into the
// convolution or batch norm before them. See ops/tail.h.
bool fuse_tails(Program& program);

// Turns sum(argmax(scores, 1)[mask] == target[mask]) into one pass over the scores.
bool fuse_accuracy(Program& program);

// Moves a log-softmax over the classes into the CTC loss after it, and their gradients likewise.
bool fuse_ctc(Program& program);

}  // namespace lt
