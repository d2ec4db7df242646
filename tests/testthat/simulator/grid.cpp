#include <ucontext.h>

#include <functional>
#include <stdexcept>
#include <vector>

#include "kernels/cuda/launch.h"
#include "simulator.h"

namespace lt::simulator {
namespace {

struct Fiber {
  ucontext_t context{};
  std::vector<char> stack = std::vector<char>(std::size_t{128} << 10U);
  bool finished = false;
};

ucontext_t scheduler;

// See kernels/cuda/thread.h. Only one runs at a time, so every sum is atomic.
struct Thread {
  int index, threads;
  std::int64_t block, blocks;
  char* shared;
  Fiber* fiber;

  void sync() const { swapcontext(&fiber->context, &scheduler); }
  template <typename T>
  void add(T* cell, T amount) const {
    *cell += amount;
  }
};

// For the fiber that is about to start.
std::function<void(const Thread&)> kernel;
Thread starting;

void enter() {
  const Thread thread = starting;
  kernel(thread);
  thread.fiber->finished = true;
}

void prepare(Fiber& fiber) {
  getcontext(&fiber.context);
  fiber.context.uc_stack = {fiber.stack.data(), 0, fiber.stack.size()};
  fiber.context.uc_link = &scheduler;
  makecontext(&fiber.context, enter, 0);
  fiber.finished = false;
}

void run_block(const cuda::Launch& launch, std::int64_t block, bool backwards) {
  static std::vector<Fiber> fibers;
  if (std::ssize(fibers) < launch.threads) fibers.resize(launch.threads);
  // With all bits set, what was never written is a NaN or a huge count.
  std::vector<char> shared(launch.shared_bytes + 256, -1);
  for (int i = 0; i < launch.threads; ++i) prepare(fibers[i]);
  for (int finished = 0; finished == 0;) {
    for (int turn = 0; turn < launch.threads; ++turn) {
      const int i = backwards ? launch.threads - 1 - turn : turn;
      starting = {i, launch.threads, block, launch.blocks, shared.data(), &fibers[i]};
      swapcontext(&scheduler, &fibers[i].context);
      finished += fibers[i].finished ? 1 : 0;
    }
    if (finished % launch.threads != 0) throw std::logic_error("Some threads missed a barrier.");
  }
  if (std::count(shared.begin() + launch.shared_bytes, shared.end(), -1) != 256) {
    throw std::logic_error("A kernel wrote past its shared memory.");
  }
}

}  // namespace

void emulate(const cuda::Launch& launch, bool backwards) {
  if (launch.blocks < 1 || launch.blocks >= std::int64_t{1} << 31 || launch.threads < 1 ||
      launch.threads > 1024 || launch.shared_bytes > 49152) {
    throw std::logic_error("CUDA would refuse this launch.");
  }
  std::visit([](const auto& body) { kernel = body; }, launch.kernel);
  for (std::int64_t turn = 0; turn < launch.blocks; ++turn) {
    run_block(launch, backwards ? launch.blocks - 1 - turn : turn, backwards);
  }
}

}  // namespace lt::simulator
