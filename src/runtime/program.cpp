#include "runtime/program.h"

#include <algorithm>
#include <ranges>

#include "graph/op.h"
#include "runtime/host.h"

namespace lt {
namespace {

BatchAxis batch_of(const Step& step) { return step.cut ? step.cut->output() : step.node->batch; }

// Nothing records where a sample's elements lie in a whole selection, so one can only be cut while
// it is being made.
bool selections_stream(const Program& program, const Step& step) {
  for (std::size_t i = 0; i < step.inputs.size(); ++i) {
    if (step.node->inputs[i]->spec.ragged() && !program.streams_into(step, i)) return false;
  }
  return true;
}

void set_cut(const Program& program, Step& step, std::optional<Cut> cut) {
  step.cut = std::move(cut);
  if (!selections_stream(program, step)) step.cut.reset();
}

void follow_inputs(Program& program) {
  std::vector<BatchAxis> axes;
  for (Step& step : program.steps) {
    if (step.given() || step.cut) continue;
    set_cut(program, step, cut_giving(*step.node, step.node->batch));
    if (step.cut) continue;
    axes.clear();
    for (const int input : step.inputs) axes.push_back(batch_of(program.steps[input]));
    set_cut(program, step, cut_following(*step.node, axes));
  }
}

// What has no batch among its inputs, such as a dropout mask, can still be made chunk by chunk.
void follow_consumers(Program& program) {
  for (const Step& step : std::views::reverse(program.steps)) {
    if (!step.cut) continue;
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      Step& source = program.steps[step.inputs[i]];
      if (source.given() || source.cut) continue;
      set_cut(program, source,
              cut_giving(*source.node, {step.cut->split.inputs[i], step.cut->samples}));
    }
  }
}

}  // namespace

Program::Program(const Values& roots)
    : built(collect(roots, [](const Node& node) { return !node.value; })), targets(built) {
  const Values& nodes = built;
  const auto position = [&](const Value& node) {
    const auto serial = [](const Value& other) { return other->serial; };
    return static_cast<int>(std::ranges::lower_bound(nodes, node->serial, {}, serial) -
                            nodes.begin());
  };
  steps.reserve(nodes.size());
  for (const Value& node : nodes) {
    Step& step = steps.emplace_back(Step{node, {}});
    if (node->value) continue;
    if (node->spec.device == Device::cuda) device = Device::cuda;
    for (const Value& input : node->inputs) step.inputs.push_back(position(input));
  }
  for (const Value& root : roots) steps[position(root)].kept = !root->value;
}

void Program::prune() {
  std::vector<bool> needed(steps.size());
  for (std::size_t i = steps.size(); i-- > 0;) {
    if (!needed[i] && !steps[i].kept && !steps[i].wished) continue;
    needed[i] = true;
    for (const int input : steps[i].inputs) needed[input] = true;
  }
  std::vector<int> moved_to(steps.size());
  int count = 0;
  for (int i = 0; i < std::ssize(steps); ++i) {
    if (!needed[i]) continue;
    for (int& input : steps[i].inputs) input = moved_to[input];
    std::swap(steps[count], steps[i]);
    std::swap(targets[count], targets[i]);
    moved_to[i] = count++;
  }
  steps.resize(count);
  targets.resize(count);
}

void Program::find_cuts() {
  follow_inputs(*this);
  follow_consumers(*this);
  follow_inputs(*this);
}

void Program::find_layouts() {
  // A narrowed view is not dense, but what is computed from it still has the channels last.
  std::vector<bool> ordered(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    Step& step = steps[i];
    const Node& node = *step.node;
    const Shape& shape = node.spec.shape;
    if (shape.size() != 4) continue;
    const Cost::Layout layout = step.given() ? Cost::Layout::unknown : node.op->cost.layout;
    // A broadcast operand with 3 axes has its own idea of their order.
    const bool follows =
        std::ranges::all_of(step.inputs,
                            [&](int input) {
                              const Spec& spec = steps[input].node->spec;
                              return ordered[input] || spec.rank() < 3 ||
                                     (spec.rank() == 3 && !node.op->ragged);
                            }) &&
        std::ranges::any_of(step.inputs, [&](int input) { return ordered[input]; });
    step.channels_last = step.given() ? has_channels_last(node)
                                      : layout == Cost::Layout::channels_last ||
                                            (layout == Cost::Layout::like_inputs && follows);
    // With an axis of length 1, the strides do not tell LibTorch which layout is meant.
    const bool plain = shape[1] > 1 && shape[2] > 1 && shape[3] > 1;
    ordered[i] = plain && (step.channels_last || (follows && node.op->name == "narrow"));
  }
}

bool Program::streams_into(const Step& step, std::size_t i) const {
  const Step& source = steps[step.inputs[i]];
  return step.cut && source.streams() && source.cut->samples == step.cut->samples &&
         source.cut->split.output == step.cut->split.inputs[i];
}

bool Program::blocks(const Step& step) const {
  for (std::size_t i = 0; i < step.inputs.size(); ++i) {
    const Step& source = steps[step.inputs[i]];
    if (source.streams() && !streams_into(step, i)) return true;
    if (!step.cut && !step.node->slot && batch_of(source).splittable()) return true;
  }
  return false;
}

}  // namespace lt
