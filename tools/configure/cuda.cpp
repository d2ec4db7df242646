#include <c10/cuda/CUDACachingAllocator.h>

int runtime_version();

// It needs no GPU, since a cluster's login node often has none.
extern "C" void probe() {
  static_cast<void>(c10::cuda::CUDACachingAllocator::get());
  runtime_version();
}
