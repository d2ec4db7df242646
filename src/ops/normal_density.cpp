// The normal log density of a value, a location and a scale, in one pass over memory where the
// formula takes six.
#include <ATen/ops/empty_like.h>

#include <algorithm>

#include "kernels/cpu/simd.h"
#include "kernels/log_density.h"
#include "ops/rules.h"
#include "ops/run.h"

namespace lt {
namespace {

using special::kLogRootTwoPi;

constexpr std::int64_t kGrain = 1 << 14;

Spec density_shape(Call& c) {
  Shape shape = broadcast_shape(c);
  const bool is_double =
      std::ranges::any_of(c.inputs, [](const Value& x) { return x->spec.dtype == DType::float64; });
  const DType dtype = is_double ? DType::float64 : DType::float32;
  cast_all(c.inputs, dtype);
  return {std::move(shape), dtype};
}

// `log_scale` may be `out`.
template <typename T, bool kEachLoc, bool kEachScale>
void densities(const T* value, const T* loc, const T* scale, const T* log_scale, T* out,
               std::int64_t count) {
  cpu::in_parallel(count, kGrain, [=](std::int64_t begin, std::int64_t end) {
    const T one_loc = *loc, one_scale = *scale, one_log = kEachScale ? T{} : *log_scale;
#pragma omp simd
    for (std::int64_t i = begin; i < end; ++i) {
      const T z = (value[i] - (kEachLoc ? loc[i] : one_loc)) / (kEachScale ? scale[i] : one_scale);
      out[i] = z * z * T{-0.5} - ((kEachScale ? log_scale[i] : one_log) + T{kLogRootTwoPi});
    }
  });
}

// Whether `x` is one number for all of `value`, or lies in memory just as that does.
bool goes_with(const Tensor& x, const Tensor& value) {
  return x.numel() == 1 ? x.dim() <= value.dim()
                        : x.sizes() == value.sizes() && x.strides() == value.strides();
}

Tensor normal_log_density(const Run& r) {
  const Tensor &value = r[0], &loc = r[1], &scale = r[2];
  if (r.on_gpu() || !value.is_non_overlapping_and_dense() || !goes_with(loc, value) ||
      !goes_with(scale, value)) {
    const Tensor z = value.sub(loc).div(scale);
    return z.square_().mul_(-0.5).sub_(scale.log().add_(kLogRootTwoPi));
  }
  const bool each_loc = loc.numel() != 1, each_scale = scale.numel() != 1;
  const Tensor log_scale = scale.log();
  Tensor out = each_scale ? log_scale : at::empty_like(value);
  return with_real_type(value, [&]<typename T>(T) {
    const auto kernel = each_scale
                            ? (each_loc ? densities<T, true, true> : densities<T, false, true>)
                            : (each_loc ? densities<T, true, false> : densities<T, false, false>);
    kernel(value.const_data_ptr<T>(), loc.const_data_ptr<T>(), scale.const_data_ptr<T>(),
           log_scale.const_data_ptr<T>(), out.mutable_data_ptr<T>(), out.numel());
    return out;
  });
}

Value density_gradient(Backward& b) {
  if (!b.shared) b.shared = call("div", {call("sub", {b[0], b[1]}), b[2]});
  const Value& z = b.shared;
  const Value slope = b.index == 2   ? call("sub", {call("mul", {z, z}), number(1)})
                      : b.index == 1 ? z
                                     : call("neg", {z});
  return call("div", {call("mul", {b.grad, slope}), b[2]});
}

const Registration kOps = {
    costing({.scratch = [](const Chunk& chunk) { return chunk.output_bytes(); }},
            pointwise("normal_log_density", density_shape, normal_log_density, density_gradient)),
};

}  // namespace
}  // namespace lt
