// The CTC loss of each sample. With the setting "warns", it warns of those that -Inf scores make
// impossible.
#include "ops/ctc.h"

#include <ATen/ops/empty.h>

#include "kernels/cpu/ctc.h"

namespace lt {
namespace {

Spec loss_shape(Call& c) {
  expect_ctc_targets(c);
  return {{c[0].shape[1]}, c[0].dtype};
}

Tensor ctc_loss(const Run& r) {
  return with_real_type(r[0], [&]<typename T>(T) {
    const CtcInput in(r, r[0]);
    Tensor result = at::empty(r.shape, r.options());
    T* loss = result.mutable_data_ptr<T>();
    cpu::ctc_loss(in.problem<T>(), loss);
    for (std::int64_t i = 0; i < r.shape[0]; ++i) {
      if (in.watched()[i] && loss[i] == ctc::kInfinity<T>) warn_of_infinity(r.start + i);
    }
    return result;
  });
}

// From the loss's gradient, the scores and the loss.
Tensor ctc_loss_grad(const Run& r) {
  return with_real_type(r[1], [&]<typename T>(T) {
    const CtcInput in(r, r[1]);
    const Tensor loss = r[2].contiguous();
    const Tensor loss_grad = r[0].contiguous();
    const Tensor result = in.empty_gradient();
    cpu::ctc_loss_grad(in.problem<T>(), in.gradient<T>(loss, loss_grad, result));
    return in.as_given(result);
  });
}

template <bool kGradient>
std::int64_t scratch(const Chunk& chunk) {
  const CtcSizes sizes(chunk, kGradient ? 1 : 0);
  const std::int64_t copies = sizes.input_bytes + 16 * sizes.samples;
  if (chunk.node.spec.device == Device::cuda) return copies + on_gpu::ctc_scratch(sizes, kGradient);
  const auto own = sizes.is_double ? cpu::ctc_scratch<double> : cpu::ctc_scratch<float>;
  return copies + own(sizes.time, sizes.samples, sizes.longest, kGradient);
}

// A walk takes about 60 operations for each position and frame.
template <int kWalks>
double flops(const Node& node) {
  const std::vector<double>& frames = node.attrs.reals("frames");
  const std::vector<double>& lengths = node.attrs.reals("lengths");
  double cells = 0;
  for (std::size_t i = 0; i < frames.size(); ++i) cells += frames[i] * (lengths[i] + 1);
  return 60 * kWalks * cells;
}

const Registration kOps = {
    {.name = "ctc_loss",
     .shape = loss_shape,
     .batch = ctc_batch,
     .gradient = [](Backward& b) { return b.kernel("ctc_loss_grad", {0, Backward::kOutput}); },
     .run = by_device<ctc_loss, on_gpu::ctc_loss>,
     .cost = {.scratch = scratch<false>, .flops = flops<1>}},
    {.name = "ctc_loss_grad",
     .run = by_device<ctc_loss_grad, on_gpu::ctc_loss_grad>,
     .cost = {.scratch = scratch<true>, .flops = flops<3>}},
};

}  // namespace
}  // namespace lt
