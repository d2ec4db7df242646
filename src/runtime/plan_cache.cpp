#include "runtime/plan_cache.h"

#include <algorithm>
#include <deque>

namespace lt {
namespace {

// Training, validation and a smaller last batch, with room to spare.
constexpr std::size_t kMostPlans = 8;

using Entry = std::pair<PlanKey, CachedPlan>;

std::deque<Entry>& entries() {
  static std::deque<Entry> newest_first;
  return newest_first;
}

}  // namespace

PlanKey key_of(const Program& program, std::int64_t budget) {
  PlanKey key = {budget, static_cast<std::int64_t>(program.device)};
  for (const Step& step : program.steps) {
    key.insert(key.end(), {step.given() ? 0 : reinterpret_cast<std::intptr_t>(step.node->op),
                           step.node->spec.bytes(), step.node->spec.ragged() ? 1 : 0,
                           step.wished ? 2 : int{step.kept}, std::ssize(step.inputs),
                           step.cut ? step.cut->samples : 0});
    key.insert(key.end(), step.inputs.begin(), step.inputs.end());
    if (!step.cut) continue;
    key.push_back(step.cut->split.output);
    key.insert(key.end(), step.cut->split.inputs.begin(), step.cut->split.inputs.end());
  }
  return key;
}

std::optional<CachedPlan> find_plan(const PlanKey& key) {
  const auto found = std::ranges::find(entries(), key, &Entry::first);
  return found != entries().end() ? std::optional(found->second) : std::nullopt;
}

void remember_plan(PlanKey key, CachedPlan plan) {
  std::erase_if(entries(), [&](const Entry& entry) { return entry.first == key; });
  if (entries().size() == kMostPlans) entries().pop_back();
  entries().emplace_front(std::move(key), std::move(plan));
}

bool remembers_failure() {
  return std::ranges::any_of(entries(), [](const Entry& e) { return e.second.follows_failure; });
}

void forget_plans() { entries().clear(); }

}  // namespace lt
