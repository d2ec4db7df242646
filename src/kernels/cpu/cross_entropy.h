#pragma once

#include "kernels/labels.h"

namespace lt::cpu {

// Each pixel's cross entropy; 0 where it is void.
template <typename T>
void cross_entropy(const Scores<const T>& scores, const std::int64_t* target,
                   const LabelSet& labels, T* loss);

// The gradient of the scores, in their layout, from each pixel's loss and its gradient.
template <typename T>
void cross_entropy_grad(const Scores<const T>& scores, const std::int64_t* target,
                        const LabelSet& labels, const T* loss, const T* loss_grad, T* grad);

}  // namespace lt::cpu
