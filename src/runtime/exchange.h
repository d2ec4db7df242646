#pragma once

#include "runtime/budget.h"

// Tensors on their way between ranks. Every rank must make the same calls. MPI gets host memory
// only, so it need not know of CUDA.
namespace lt {

// As run_within_budget(), for a program that share_out() has rewritten. A wish is granted on all
// ranks or on none, so that their graphs stay alike.
std::vector<Buffer> run_among_ranks(Program& program, const Wishes& wished);

// A node for a batch of `samples` along `axis`, of which the evaluated `own` is this rank's share.
Value as_share(const Node& own, int axis, std::int64_t samples);

// The value of an evaluated node, from all the ranks if it is a share.
at::Tensor whole_value(const Node& node);
// The same, as a node: `x` itself, if it is whole.
Value gathered(const Value& x);

// Rank 0's value of an evaluated node, which has one shape and type on all.
Value of_rank_zero(const Value& x);

}  // namespace lt
