#pragma once

#include <cuda_runtime_api.h>

#include "kernels/cuda/launch.h"

// The part that nvcc compiles. It sees none of LibTorch's headers.
namespace lt::cuda {

cudaError_t launch_on(cudaStream_t stream, const Launch& launch);

// Whether the driver can load our kernels for the current GPU.
cudaError_t load_kernels();

}  // namespace lt::cuda
