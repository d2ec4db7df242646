#include "runtime/share_roles.h"

#include <algorithm>

namespace lt {
namespace {

// Nothing records where a rank's elements lie in a whole selection, and a rank's own may be empty,
// and so have no maximum.
bool suits_selections(const Step& step, const Cut& cut, const std::vector<Role>& roles) {
  const bool extreme = cut.split.merge == Merge::max || cut.split.merge == Merge::min;
  for (std::size_t i = 0; i < step.inputs.size(); ++i) {
    if (!step.node->inputs[i]->spec.ragged()) continue;
    if (extreme || !same(roles[step.inputs[i]].share, {0, cut.samples})) return false;
  }
  return true;
}

void set_cut(const Step& step, Role& role, std::optional<Cut> cut, const std::vector<Role>& roles) {
  if (!cut || !suits_selections(step, *cut, roles)) return;
  role.share = cut->output();
  role.cut = std::move(cut);
}

void follow_shares(const std::vector<Step>& steps, std::vector<Role>& roles) {
  std::vector<BatchAxis> axes;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    Role& role = roles[i];
    if (step.given()) role.share = step.node->share;
    role.derived = role.holds_share();
    axes.clear();
    for (const int input : step.inputs) {
      role.derived |= roles[input].derived;
      axes.push_back(roles[input].share);
    }
    if (step.given() || !role.derived) continue;
    set_cut(step, role, cut_following(*step.node, axes), roles);
    // After an operation that ran whole, the work is shared out again.
    if (!role.cut) set_cut(step, role, cut_giving(*step.node, step.node->batch), roles);
  }
}

// What all its consumers want a share of, such as a dropout mask, is only made for those samples.
void follow_consumers(const std::vector<Step>& steps, std::vector<Role>& roles) {
  std::vector<std::optional<BatchAxis>> wanted(steps.size());
  for (std::size_t i = steps.size(); i-- > 0;) {
    const Step& step = steps[i];
    Role& role = roles[i];
    const bool is_free =
        !step.given() && !step.kept && !role.cut && !step.node->spec.ragged() &&
        std::ranges::none_of(step.inputs, [&](int j) { return roles[j].holds_share(); });
    if (is_free && wanted[i]) set_cut(step, role, cut_giving(*step.node, *wanted[i]), roles);
    for (std::size_t j = 0; j < step.inputs.size(); ++j) {
      std::optional<BatchAxis>& all = wanted[step.inputs[j]];
      all = !all || same(*all, role.wants(j)) ? role.wants(j) : BatchAxis{};
    }
  }
}

void find_late(const std::vector<Step>& steps, std::vector<Role>& roles) {
  std::vector<bool> awaited(steps.size());
  for (std::size_t i = steps.size(); i-- > 0;) {
    if (!awaited[i] && !roles[i].cut) continue;
    for (const int input : steps[i].inputs) awaited[input] = true;
  }
  for (std::size_t i = 0; i < steps.size(); ++i) {
    Role& role = roles[i];
    role.late = (role.merges() && role.cut->split.merge == Merge::sum && !awaited[i]) ||
                std::ranges::any_of(steps[i].inputs, [&](int input) { return roles[input].late; });
  }
}

}  // namespace

std::vector<Role> find_roles(const Program& program) {
  std::vector<Role> roles(program.steps.size());
  follow_shares(program.steps, roles);
  follow_consumers(program.steps, roles);
  find_late(program.steps, roles);
  return roles;
}

}  // namespace lt
