#pragma once

#include "ops/run.h"

// How the operations that have kernels of our own run on the GPU. The inputs are as on the CPU.
namespace lt::on_gpu {

Tensor cross_entropy(const Run& r);
Tensor cross_entropy_grad(const Run& r);
Tensor pixel_weights(const Run& r);
Tensor confusion(const Run& r);
Tensor masked_hits(const Run& r);

Tensor moments(const Run& r);
Tensor batch_norm(const Run& r);
Tensor batch_norm_sums(const Run& r);
Tensor batch_norm_grad(const Run& r);

}  // namespace lt::on_gpu
