#include "cuda/device.h"

namespace lt::cuda {
namespace {

// See kernels/cuda/thread.h.
struct Thread {
  int index, threads;
  std::int64_t block, blocks;
  char* shared;

  LT_DEVICE void sync() const { __syncthreads(); }
  LT_DEVICE void add(unsigned* cell, unsigned amount) const { atomicAdd(cell, amount); }
  LT_DEVICE void add(std::int64_t* cell, std::int64_t amount) const {
    atomicAdd(reinterpret_cast<unsigned long long*>(cell), static_cast<unsigned long long>(amount));
  }
};

LT_DEVICE Thread this_thread() {
  extern __shared__ double memory[];
  return {static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x), blockIdx.x, gridDim.x,
          reinterpret_cast<char*>(memory)};
}

template <typename Body>
__global__ void run(const Body body) {
  body(this_thread());
}

// A kernel that names its largest block is held to the registers which that leaves each thread.
template <typename Body>
__global__ __launch_bounds__(Body::kMostThreads, 1) void run_large(const Body body) {
  body(this_thread());
}

template <typename Body>
cudaError_t start(cudaStream_t stream, const Launch& launch, Body body) {
  void (*entry)(Body) = nullptr;
  if constexpr (requires { Body::kMostThreads; }) {
    entry = run_large<Body>;
  } else {
    entry = run<Body>;
  }
  void* arguments[] = {&body};
  return cudaLaunchKernel(entry, static_cast<unsigned>(launch.blocks), launch.threads, arguments,
                          launch.shared_bytes, stream);
}

}  // namespace

cudaError_t launch_on(cudaStream_t stream, const Launch& launch) {
  return std::visit([&](const auto& body) { return start(stream, launch, body); }, launch.kernel);
}

cudaError_t load_kernels() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, run<SafeIndices>);
}

}  // namespace lt::cuda
