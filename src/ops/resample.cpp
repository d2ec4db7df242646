// Pooling, interpolation and pixel shuffling, over one to three axes of space.
#include <ATen/ops/adaptive_avg_pool1d.h>
#include <ATen/ops/adaptive_avg_pool2d.h>
#include <ATen/ops/adaptive_avg_pool3d.h>
#include <ATen/ops/adaptive_max_pool1d.h>
#include <ATen/ops/adaptive_max_pool2d.h>
#include <ATen/ops/adaptive_max_pool3d.h>
#include <ATen/ops/avg_pool1d.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/avg_pool3d.h>
#include <ATen/ops/max_pool1d.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/max_pool3d.h>
#include <ATen/ops/pixel_shuffle.h>
#include <ATen/ops/pixel_unshuffle.h>
#include <ATen/ops/upsample_bicubic2d.h>
#include <ATen/ops/upsample_bilinear2d.h>
#include <ATen/ops/upsample_bilinear2d_backward.h>
#include <ATen/ops/upsample_linear1d.h>
#include <ATen/ops/upsample_nearest1d.h>
#include <ATen/ops/upsample_nearest2d.h>
#include <ATen/ops/upsample_nearest2d_backward.h>
#include <ATen/ops/upsample_nearest3d.h>
#include <ATen/ops/upsample_trilinear3d.h>

#include <array>
#include <numeric>

#include "ops/rules.h"
#include "ops/run.h"

namespace lt {
namespace {

void expect_space(const Call& c, std::int64_t axes) {
  c.expect_floating(axes + 2, axes + 2, fmt::format("batch, channels and {} of space", axes));
  if (count_of({c[0].shape.begin() + 1, c[0].shape.end()}) == 0) {
    c.refuse(ErrorKind::shape, "the samples of shape {} are empty.", text_of(c[0].shape));
  }
}

struct Window {
  explicit Window(const Attrs& attrs)
      : size(attrs.integers("size")),
        stride(attrs.integers("stride")),
        padding(attrs.integers("padding")),
        dilation(attrs.integers("dilation")),
        ceil(attrs.flag("ceil")) {}

  Shape size, stride, padding, dilation;
  bool ceil;
};

Spec pool_shape(Call& c) {
  const Window w(c.attrs);
  expect_space(c, std::ssize(w.size));
  Spec spec = c[0];
  for (std::size_t i = 0; i < w.size.size(); ++i) {
    if (2 * w.padding[i] > w.size[i]) {
      c.refuse(ErrorKind::value, "`padding` can be at most half of `kernel_size`.");
    }
    std::int64_t& length = spec.shape[i + 2];
    const std::int64_t room = length + 2 * w.padding[i] - w.dilation[i] * (w.size[i] - 1) - 1 +
                              (w.ceil ? w.stride[i] - 1 : 0);
    if (room < 0) {
      c.refuse(ErrorKind::shape, "the input {} is smaller than the window {}.", text_of(c[0].shape),
               text_of(w.size));
    }
    const std::int64_t steps = room / w.stride[i];
    // A window may not start in the far padding.
    length = w.ceil && steps * w.stride[i] >= length + w.padding[i] ? steps : steps + 1;
  }
  return spec;
}

Tensor max_pool(const Run& r) {
  const Window w(r.attrs);
  const auto pool =
      std::array{at::max_pool1d, at::max_pool2d, at::max_pool3d}.at(w.size.size() - 1);
  return pool(r[0], w.size, w.stride, w.padding, w.dilation, w.ceil);
}

Tensor avg_pool(const Run& r) {
  const Window w(r.attrs);
  const bool padding_counts = r.attrs.flag("count_include_pad");
  if (w.size.size() == 1) {
    return at::avg_pool1d(r[0], w.size, w.stride, w.padding, w.ceil, padding_counts);
  }
  const auto pool = w.size.size() == 2 ? at::avg_pool2d : at::avg_pool3d;
  return pool(r[0], w.size, w.stride, w.padding, w.ceil, padding_counts, std::nullopt);
}

Spec resized(Call& c) {
  const Shape size = c.attrs.integers("size");
  expect_space(c, std::ssize(size));
  Spec spec = c[0];
  std::ranges::copy(size, spec.shape.begin() + 2);
  return spec;
}

Tensor adaptive_avg_pool(const Run& r) {
  const Shape size = r.attrs.integers("size");
  if (size.size() == 1) return at::adaptive_avg_pool1d(r[0], size);
  return size.size() == 2 ? at::adaptive_avg_pool2d(r[0], size)
                          : at::adaptive_avg_pool3d(r[0], size);
}

Tensor adaptive_max_pool(const Run& r) {
  const Shape size = r.attrs.integers("size");
  const std::array pools = {at::adaptive_max_pool1d, at::adaptive_max_pool2d,
                            at::adaptive_max_pool3d};
  return std::get<0>(pools.at(size.size() - 1)(r[0], size));
}

// The factor that the user gave for an axis. It places the samples, where the size was rounded.
std::optional<double> scale(const Run& r, std::size_t axis) {
  return r.attrs.has("scales") ? std::optional(r.attrs.reals("scales").at(axis)) : std::nullopt;
}

Tensor interpolate(const Run& r) {
  const Shape size = r.attrs.integers("size");
  const std::string& mode = r.attrs.text("mode");
  const bool corners = r.attrs.flag("align_corners");
  const auto s0 = scale(r, 0);
  if (size.size() == 1) {
    return mode == "nearest" ? at::upsample_nearest1d(r[0], size, s0)
                             : at::upsample_linear1d(r[0], size, corners, s0);
  }
  const auto s1 = scale(r, 1);
  if (size.size() == 3) {
    return mode == "nearest" ? at::upsample_nearest3d(r[0], size, s0, s1, scale(r, 2))
                             : at::upsample_trilinear3d(r[0], size, corners, s0, s1, scale(r, 2));
  }
  if (mode == "nearest") return at::upsample_nearest2d(r[0], size, s0, s1);
  return mode == "bilinear" ? at::upsample_bilinear2d(r[0], size, corners, s0, s1)
                            : at::upsample_bicubic2d(r[0], size, corners, s0, s1);
}

Value interpolate_gradient(Backward& b) {
  const bool stated = b.grad->spec.rank() == 4 && b.self->attrs.text("mode") != "bicubic";
  return stated ? b.kernel("interpolate_grad", {}) : b.replay();
}

Tensor interpolate_grad(const Run& r) {
  const Shape size = r.attrs.integers("size");
  const Tensor grad = in_preferred_layout(r[0]);
  if (r.attrs.text("mode") == "nearest") {
    return at::upsample_nearest2d_backward(grad, size, r.shape, scale(r, 0), scale(r, 1));
  }
  return at::upsample_bilinear2d_backward(grad, size, r.shape, r.attrs.flag("align_corners"),
                                          scale(r, 0), scale(r, 1));
}

template <bool kToSpace>
Spec shuffled(Call& c) {
  const std::int64_t factor = c.attrs.integer("factor");
  const Shape& x = c[0].shape;
  if (x.size() != 4 ||
      (kToSpace ? x[1] % (factor * factor) != 0 : x[2] % factor != 0 || x[3] % factor != 0)) {
    c.refuse(ErrorKind::shape, "shape {} must have 4 axes and suit a factor of {}.", text_of(x),
             factor);
  }
  return {kToSpace ? Shape{x[0], x[1] / factor / factor, x[2] * factor, x[3] * factor}
                   : Shape{x[0], x[1] * factor * factor, x[2] / factor, x[3] / factor},
          c[0].dtype};
}

// Max pooling also finds the positions, in 64 bits. Only 2 axes of space have kernels for any
// layout.
std::int64_t pool_scratch(const Chunk& chunk) {
  const std::int64_t copies = chunk.node.spec.rank() == 4 ? 0 : chunk.output_bytes();
  return chunk.layout_bytes() + copies + chunk.output_bytes() / size_of(chunk.node.spec.dtype) * 8;
}

// Tables of positions and weights along each axis, and copies if the layout does not suit.
std::int64_t resample_scratch(const Chunk& chunk) {
  const Shape& shape = chunk.node.spec.shape;
  const std::int64_t tables =
      64 * std::accumulate(shape.begin() + 2, shape.end(), std::int64_t{64});
  const bool suits = chunk.layout_bytes() == 0 && shape[1] > 3;
  return tables + (suits ? 0 : chunk.inputs_bytes() + 2 * chunk.output_bytes());
}

constexpr Cost kPool = {.scratch = pool_scratch, .layout = Cost::Layout::like_inputs};
constexpr Cost kResample = {.scratch = resample_scratch, .layout = Cost::Layout::like_inputs};

const Registration kOps = {
    {.name = "max_pool", .shape = pool_shape, .batch = per_sample, .run = max_pool, .cost = kPool},
    {.name = "avg_pool", .shape = pool_shape, .batch = per_sample, .run = avg_pool, .cost = kPool},
    {.name = "adaptive_avg_pool",
     .shape = resized,
     .batch = per_sample,
     .run = adaptive_avg_pool,
     .cost = kPool},
    {.name = "adaptive_max_pool",
     .shape = resized,
     .batch = per_sample,
     .run = adaptive_max_pool,
     .cost = kPool},
    {.name = "interpolate",
     .shape = resized,
     .batch = per_sample,
     .gradient = interpolate_gradient,
     .run = interpolate,
     .cost = kResample},
    {.name = "interpolate_grad",
     .run = interpolate_grad,
     .cost = {.scratch = layout_scratch, .layout = Cost::Layout::channels_last}},
    {.name = "pixel_shuffle",
     .shape = shuffled<true>,
     .batch = per_sample,
     .gradient = [](Backward& b) { return call("pixel_unshuffle", {b.grad}, b.self->attrs); },
     .run = [](const Run& r) { return at::pixel_shuffle(r[0], r.attrs.integer("factor")); },
     .cost = {.scratch = layout_scratch, .layout = Cost::Layout::like_inputs}},
    {.name = "pixel_unshuffle",
     .shape = shuffled<false>,
     .batch = per_sample,
     .gradient = [](Backward& b) { return call("pixel_shuffle", {b.grad}, b.self->attrs); },
     .run = [](const Run& r) { return at::pixel_unshuffle(r[0], r.attrs.integer("factor")); },
     .cost = {.scratch = layout_scratch, .layout = Cost::Layout::like_inputs}},
};

}  // namespace
}  // namespace lt
