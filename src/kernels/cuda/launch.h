#pragma once

#include <variant>

#include "kernels/cuda/channels.h"
#include "kernels/cuda/confusion.h"
#include "kernels/cuda/cross_entropy.h"
#include "kernels/cuda/ctc.h"
#include "kernels/cuda/elementwise.h"
#include "kernels/cuda/quantize.h"

namespace lt::cuda {

// Every kernel. nvcc compiles these for the GPU, and the tests for the emulated grid.
using Kernel =
    std::variant<ConfusionOfScores<float>, ConfusionOfScores<double>, ConfusionOfIds,
                 MaskedHits<float>, MaskedHits<double>, CrossEntropy<float>, CrossEntropy<double>,
                 CrossEntropyGrad<float>, CrossEntropyGrad<double>, PixelWeights<float>,
                 PixelWeights<double>, ChannelSums<Bfloat16>, ChannelSums<float>,
                 ChannelSums<double>, MomentsOfSums<Bfloat16>, MomentsOfSums<float>,
                 MomentsOfSums<double>, BatchNorm<Bfloat16>, BatchNorm<float>, BatchNorm<double>,
                 BatchNormGrad<Bfloat16>, BatchNormGrad<float>, BatchNormGrad<double>, Adamw<float>,
                 Adamw<double>, Bernoulli, SafeIndices, CtcLevels<float>, CtcLevels<double>,
                 CtcLoss<float>, CtcLoss<double>, CtcEntries<float>, CtcEntries<double>,
                 CtcShares<float>, CtcShares<double>, Quantize, Dequantize, LookUp>;

struct Launch {
  Kernel kernel;
  std::int64_t blocks;
  int threads;
  std::int64_t shared_bytes;
};

// With a thread for each of `count` elements, as far as the GPU's limits allow. `threads` is 0 for
// the usual size of block.
void launch_over(std::int64_t count, const Kernel& kernel, int threads = 0,
                 std::int64_t shared_bytes = 0);

}  // namespace lt::cuda
