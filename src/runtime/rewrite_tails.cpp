#include <algorithm>

#include "graph/op.h"
#include "runtime/rewrite.h"

namespace lt {
namespace {

// A fused kernel runs in the place of its last operation, and its inputs wait that long.
constexpr int kLongestWait = 8;

// How far along a tail is. It only ever moves on.
enum class Stage : std::uint8_t { convolved, normalised, added, closed };

class Fuser {
 public:
  explicit Fuser(Program& program)
      : steps_(program.steps), uses_(steps_.size()), stages_(steps_.size(), Stage::closed) {
    for (const Step& step : steps_) {
      for (const int input : step.inputs) ++uses_[input];
    }
  }

  bool run() {
    bool changed = false;
    for (int i = 0; i < std::ssize(steps_); ++i) {
      const Node& node = *steps_[i].node;
      const Spec& spec = node.spec;
      const bool suits = spec.rank() == 4 && !spec.ragged() && spec.device == Device::cpu &&
                         (spec.dtype == DType::float32 || spec.dtype == DType::float64);
      if (suits && !steps_[i].given() && count_of(spec.shape) > 0) changed |= visit(i, node);
    }
    return changed;
  }

 private:
  bool visit(int i, const Node& node) {
    const std::string_view name = node.op->name;
    if (name == "conv" || name == "conv_input_grad") {
      stages_[i] = Stage::convolved;
    } else if (name == "batch_norm") {
      stages_[i] = Stage::normalised;
      return !node.attrs.flag("training") &&
             absorb(i, 0, Stage::normalised, "norm_at", {{"eps", node.attrs.real("eps")}});
    } else if (name == "add" && node.inputs[0]->spec.shape == node.inputs[1]->spec.shape) {
      const std::size_t later = steps_[i].inputs[1] > steps_[i].inputs[0] ? 1 : 0;
      return absorb(i, later, Stage::added, "addend_at") ||
             absorb(i, 1 - later, Stage::added, "addend_at");
    } else if (name == "relu") {
      return absorb(i, 0, Stage::closed, "", {{"relu", true}});
    } else if (name == "relu_grad") {
      return absorb(i, 0, Stage::closed, "gate_at");
    }
    return false;
  }

  // Makes step i the kernel of its input `head`, with the step's other inputs added to the tail.
  bool absorb(int i, std::size_t head, Stage stage, const std::string& operands,
              std::initializer_list<Attr> settings = {}) {
    Step& step = steps_[i];
    const int source = step.inputs[head];
    const Step& kernel = steps_[source];
    if (stages_[source] >= stage || uses_[source] != 1 || kernel.kept || kernel.wished ||
        i - source > kLongestWait) {
      return false;
    }
    const Splits splits = splits_of(*kernel.node);
    const auto per_sample = std::ranges::find(splits, 0, &Split::output);
    if (per_sample == splits.end()) return false;

    auto fused = std::make_shared<Node>();
    fused->op = kernel.node->op;
    fused->attrs = kernel.node->attrs;
    fused->inputs = kernel.node->inputs;
    fused->spec = step.node->spec;
    fused->batch = step.node->batch;
    fused->splits = {*per_sample};
    if (!fused->attrs.has("own_inputs")) fused->attrs.set({"own_inputs", kernel.inputs.size()});
    if (!operands.empty()) fused->attrs.set({operands, kernel.inputs.size()});
    for (const Attr& setting : settings) fused->attrs.set(setting);
    std::vector<int> inputs = kernel.inputs;
    for (std::size_t j = 0; j < step.inputs.size(); ++j) {
      if (j == head) continue;
      inputs.push_back(step.inputs[j]);
      fused->inputs.push_back(step.node->inputs[j]);
      fused->splits[0].inputs.push_back(stage == Stage::normalised ? kWhole : 0);
    }
    step.node = std::move(fused);
    step.inputs = std::move(inputs);
    stages_[i] = stage;
    return true;
  }

  std::vector<Step>& steps_;
  std::vector<int> uses_;
  std::vector<Stage> stages_;
};

}  // namespace

bool fuse_tails(Program& program) { return Fuser(program).run(); }

}  // namespace lt
