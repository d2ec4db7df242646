#include "runtime/executor.h"

#include <chrono>

#include "base/threads.h"
#include "ops/run.h"
#include "runtime/evaluate.h"

namespace lt {
namespace {

void (*interrupt_check)() = nullptr;

void poll_interrupt() {
  using Clock = std::chrono::steady_clock;
  static Clock::time_point due;
  if (interrupt_check == nullptr || Clock::now() < due) return;
  due = Clock::now() + std::chrono::milliseconds(50);
  interrupt_check();
}

// Shape rules are ours and kernels mostly LibTorch's, so every result is held against its rule.
void check_result(const Run& run, const Tensor& result) {
  Shape shape = result.sizes().vec();
  if (run.node.spec.ragged() && !shape.empty()) shape[0] = kRagged;
  if (shape != run.shape || result.scalar_type() != to_torch(run.node.spec.dtype)) {
    fail(ErrorKind::shape, "Internal error: {} gave {} {}, where {} {} was expected.",
         run.node.op->name, c10::toString(result.scalar_type()), text_of(shape),
         name_of(run.node.spec.dtype), text_of(run.shape));
  }
}

// A small view would keep the whole of a large buffer alive.
Buffer to_keep(const Tensor& result) {
  const bool wasteful = result.storage().nbytes() > 2 * result.nbytes() + kSmallBytes;
  return std::make_shared<const Tensor>(wasteful ? result.clone() : result);
}

}  // namespace

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

std::vector<Buffer> execute(const Program& program) {
  thread_count();
  const std::vector<Step>& steps = program.steps;
  std::vector<int> uses(steps.size());
  for (const Step& step : steps) {
    for (const int input : step.inputs) ++uses[input];
  }

  std::vector<Tensor> live(steps.size());
  std::vector<Buffer> results(steps.size());
  std::vector<Tensor> inputs;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Node& node = *steps[i].node;
    if (node.value) {
      live[i] = *node.value;
      continue;
    }
    poll_interrupt();
    for (const int input : steps[i].inputs) {
      inputs.push_back(--uses[input] == 0 ? std::move(live[input]) : live[input]);
    }
    const Run run{node, inputs, node.attrs, node.spec.shape};
    Tensor result = node.op->run(run);
    check_result(run, result);
    inputs.clear();
    if (steps[i].kept) results[i] = to_keep(result);
    if (uses[i] > 0) live[i] = std::move(result);
  }
  return results;
}

}  // namespace lt
