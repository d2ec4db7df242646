#pragma once

#include "kernels/ctc.h"

// The CTC loss of each sample, and its gradient. One thread does all of a sample's lattice, so the
// results do not depend on the number of threads.
namespace lt::cpu {

template <typename T>
void ctc_loss(const ctc::Problem<T>& problem, T* loss);

template <typename T>
void ctc_loss_grad(const ctc::Problem<T>& problem, const ctc::Gradient<T>& gradient);

// The memory that those allocate, for targets of up to `longest` labels.
template <typename T>
std::int64_t ctc_scratch(std::int64_t time, std::int64_t samples, int longest, bool gradient);

}  // namespace lt::cpu
