#include "graph/op.h"
#include "runtime/match.h"
#include "runtime/rewrite.h"

namespace lt {
namespace {

bool fuse_hits(Step& sum, const Match& predicted, const Match& truth) {
  const Match argmax = predicted.input_of("select").input_of("squeeze");
  const Match scores = argmax.input_of("argmax");
  const Match target = truth.input_of("select");
  const Match mask = truth.input_of("select", 1);
  if (!scores || !target || mask.step() != predicted.input_of("select", 1).step() ||
      argmax.node()->attrs.integers("dims") != Shape{1}) {
    return false;
  }
  const Spec& spec = scores.node()->spec;
  Shape pixels = spec.shape;
  pixels.erase(pixels.begin() + 1);
  const auto has_pixels = [&](const Match& x) { return x.node()->spec.shape == pixels; };
  if (!is_floating(spec.dtype) || spec.ragged() || target.node()->spec.dtype != DType::int64 ||
      count_of(pixels) == 0 || !has_pixels(target) || !has_pixels(mask) ||
      !has_pixels(predicted.input_of("select"))) {
    return false;
  }
  sum.node = call("masked_hits", {scores.node(), target.node(), mask.node()},
                  {{"dtype", sum.node->spec.dtype}});
  sum.inputs = {scores.step(), target.step(), mask.step()};
  return true;
}

}  // namespace

bool fuse_accuracy(Program& program) {
  bool changed = false;
  for (int i = 0; i < std::ssize(program.steps); ++i) {
    const Match equal = Match(program, i).input_of("sum").past("cast");
    const Match left = equal.input_of("eq", 0);
    const Match right = equal.input_of("eq", 1);
    if (!left || program.steps[i].node->spec.shape != Shape{1}) continue;
    changed |= fuse_hits(program.steps[i], left, right) || fuse_hits(program.steps[i], right, left);
  }
  return changed;
}

}  // namespace lt
