#pragma once

#include "runtime/plan.h"

// Running a program within the memory budget.
namespace lt {

// The user's budget, or else the default one, in bytes.
std::int64_t memory_budget(Device device);

// What a device holds, beside which a run must fit.
std::int64_t held_bytes(Device device);

// Steps whose results are worth keeping. If the batch has to be split, they are kept only if they
// take no more than `share` of the room, since they take it from later runs too.
struct Wishes {
  std::vector<int> steps;
  double share = 0;
};

struct BudgetedPlan {
  Plan plan;
  std::int64_t budget, held;
};

// The plan that run_within_budget() would begin with. It marks as kept those of the steps `wished`
// that there is room for. If no plan fits, it throws a memory error that says what would.
BudgetedPlan plan_within_budget(Program& program, const Wishes& wished);

// As execute(). An allocation that fails leads to a smaller plan and another try.
std::vector<Buffer> run_within_budget(Program& program, const Wishes& wished);

// How many runs have had to start again.
std::int64_t retry_count();

// Such as "conv [8, 64, 100, 133]".
std::string describe(const Node& node);

// Throws the error for a budget that is too small. `cause` is a sentence.
[[noreturn]] void fail_budget(std::int64_t budget, std::int64_t needed, const std::string& cause);

}  // namespace lt
