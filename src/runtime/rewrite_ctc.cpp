#include "runtime/match.h"
#include "runtime/rewrite.h"

namespace lt {
namespace {

// The log-softmax that gives a CTC loss its input, perhaps through a permutation of the axes.
struct Source {
  explicit Source(const Match& log_probs)
      : softmax(log_probs.past("permute")),
        scores(softmax.input_of("log_softmax")),
        axes(softmax.step() == log_probs.step() ? Shape{0, 1, 2}
                                                : log_probs.node()->attrs.integers("dims")) {}

  [[nodiscard]] bool fuses() const {
    return scores && softmax.node()->attrs.integer("dim") == axes[2];
  }

  Match softmax, scores;
  Shape axes;
};

// Makes `step` the kernel of `own`, with the scores in the place of its input `i`.
std::shared_ptr<Node> fuse(Step& step, const Step& own, std::size_t i, const Source& source) {
  auto fused = std::make_shared<Node>();
  fused->op = own.node->op;
  fused->attrs = own.node->attrs;
  fused->attrs.set({"axes", source.axes});
  fused->inputs = own.node->inputs;
  fused->inputs[i] = source.scores.node();
  fused->spec = step.node->spec;
  fused->batch = step.node->batch;
  fused->computed = step.node->computed;
  step.inputs = own.inputs;
  step.inputs[i] = source.scores.step();
  step.node = fused;
  return fused;
}

bool fuse_gradient(Program& program, int i) {
  const Match incoming = Match(program, i).input_of("log_softmax_grad");
  const Match kernel = incoming.past("permute");
  const Match log_probs = kernel.input_of("ctc_loss_grad", 1);
  if (!log_probs) return false;
  const Source source(log_probs);
  if (!source.fuses() || source.softmax.step() != program.steps[i].inputs[1]) return false;
  const auto batch = static_cast<int>(source.axes[1]);
  fuse(program.steps[i], program.steps[kernel.step()], 1, source)->splits = {
      {.inputs = {0, batch, 0}, .output = batch}};
  return true;
}

bool fuse_loss(Program& program, int i) {
  const Match log_probs = Match(program, i).input_of("ctc_loss");
  if (!log_probs) return false;
  const Source source(log_probs);
  if (source.fuses()) fuse(program.steps[i], program.steps[i], 0, source);
  return source.fuses();
}

}  // namespace

bool fuse_ctc(Program& program) {
  bool changed = false;
  for (int i = 0; i < std::ssize(program.steps); ++i) {
    changed |= fuse_loss(program, i) || fuse_gradient(program, i);
  }
  return changed;
}

}  // namespace lt
