#pragma once

#include "runtime/plan.h"

// A training loop asks for the same program at every step. Its plan is searched for once.
namespace lt {

struct CachedPlan {
  Plan plan;
  bool keeps_wishes;
  std::int64_t room;  // that it was made for
  // A run that was predicted to fit has failed, so no larger plan is to be trusted.
  bool follows_failure;
};

// All that a plan's correctness rests on, and the sizes that made it a good one.
using PlanKey = std::vector<std::int64_t>;

// The program must have its cuts.
PlanKey key_of(const Program& program, std::int64_t budget);

std::optional<CachedPlan> find_plan(const PlanKey& key);
void remember_plan(PlanKey key, CachedPlan plan);
bool remembers_failure();
void forget_plans();

}  // namespace lt
