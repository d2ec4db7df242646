#pragma once

#include "kernels/ctc.h"
#include "ops/run.h"

// What the operations of CTC share. Their targets are settings, and so are checked as a node is
// built: "labels" has those of all the samples, "lengths" and "frames" have a number for each, and
// "blank" is a class. A chunk knows its samples from where it starts.
//
// With the setting "axes", the input is that of a log-softmax, and these are its axes of time,
// batch and classes. Only runtime/rewrite.h sets it.
namespace lt {

// The scores, and the settings "frames" and "blank".
void expect_ctc_scores(Call& c);
// Those, and the rest of the targets.
void expect_ctc_targets(Call& c);

// From the scores to a result whose first axis is the batch.
Splits ctc_batch(const Node& node);

// For a cost rule: what a chunk whose input `i` has the scores works on.
struct CtcSizes {
  CtcSizes(const Chunk& chunk, std::size_t i);

  std::int64_t time, samples;
  int longest;
  bool is_double;
  // The table of targets, and a copy of scores whose classes may not lie side by side.
  std::int64_t input_bytes;
};

// The scores of a chunk and its table of targets, on the device of the run.
class CtcInput {
 public:
  CtcInput(const Run& r, const Tensor& scores);

  template <typename T>
  [[nodiscard]] ctc::Problem<T> problem() const {
    return {{scores_.const_data_ptr<T>(), scores_.stride(0), scores_.stride(1)},
            scores_.size(0),
            scores_.size(2),
            targets_,
            softmax_};
  }

  // As time x batch x classes, in the order in memory that the scores have.
  [[nodiscard]] Tensor empty_gradient() const;
  // That, with the axes that the scores were given with.
  [[nodiscard]] Tensor as_given(const Tensor& gradient) const;

  template <typename T>
  [[nodiscard]] ctc::Gradient<T> gradient(const Tensor& loss, const Tensor& loss_grad,
                                          const Tensor& result) const {
    return {loss.const_data_ptr<T>(),
            loss_grad.const_data_ptr<T>(),
            {result.mutable_data_ptr<T>(), result.stride(0), result.stride(1)}};
  }

  [[nodiscard]] int longest() const { return targets_.longest; }

  // For each sample, whether an infinite loss would be news, and so worth warn_of_infinity().
  [[nodiscard]] const std::vector<bool>& watched() const { return watched_; }

 private:
  bool softmax_;
  Shape axes_;
  Tensor scores_, table_;
  ctc::Targets targets_{};
  std::vector<bool> watched_;
};

// `sample` is counted from 0 in the whole batch.
void warn_of_infinity(std::int64_t sample);

namespace on_gpu {

Tensor ctc_loss(const Run& r);
Tensor ctc_loss_grad(const Run& r);
std::int64_t ctc_scratch(const CtcSizes& sizes, bool gradient);

}  // namespace on_gpu

}  // namespace lt
