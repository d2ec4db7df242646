// Batch norm, as a reduction ("moments") followed by a per-sample map, and its gradient likewise.
// In that form the samples are coupled only through two small tensors.
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>

#include "kernels/cpu/channels.h"
#include "ops/merge.h"
#include "ops/on_gpu.h"
#include "ops/rules.h"
#include "ops/run.h"
#include "ops/tail.h"

namespace lt {
namespace {

// The input as a matrix with a column for each channel.
template <typename T>
class ChannelMatrix {
 public:
  explicit ChannelMatrix(const Tensor& x) : x_(arranged(x)), centre_(x.size(1)) {}

  static Tensor arranged(const Tensor& x) {
    return x.movedim(1, -1).to(kTorchType<T>).contiguous();
  }

  [[nodiscard]] std::int64_t channels() const { return std::ssize(centre_); }
  [[nodiscard]] std::int64_t rows() const { return x_.numel() / channels(); }

  // Adds the mean of some evenly spread rows to `mean`.
  void estimate_mean(double* mean) const {
    const std::int64_t count = std::min<std::int64_t>(rows(), 32);
    for (std::int64_t i = 0; i < count; ++i) {
      const T* row = x_.const_data_ptr<T>() + (2 * i + 1) * rows() / (2 * count) * channels();
      for (std::int64_t c = 0; c < channels(); ++c) mean[c] += row[c] / static_cast<double>(count);
    }
  }

  cpu::Channels<T> around(const double* centre) {
    for (std::int64_t c = 0; c < channels(); ++c) centre_[c] = static_cast<T>(centre[c]);
    return {rows(), channels(), x_.const_data_ptr<T>(), centre_.data()};
  }

  // The output, which takes the place of the first input where that is allowed, or of its copy.
  static Tensor output(const Run& r, bool may_overwrite, const Tensor& arranged_first) {
    const bool copied = r[0].const_data_ptr() != arranged_first.const_data_ptr();
    return may_overwrite || copied ? arranged_first : at::empty_like(arranged_first);
  }

  [[nodiscard]] const Tensor& tensor() const { return x_; }

 private:
  Tensor x_;
  std::vector<T> centre_;
};

// A small tensor of per-channel values, read as rows of doubles.
class Table {
 public:
  explicit Table(const Tensor& x) : x_(x.to(at::kDouble).contiguous()) {}
  const double* operator[](std::int64_t row) const {
    return x_.const_data_ptr<double>() + row * x_.size(-1);
  }

 private:
  Tensor x_;
};

double inverse_std(const Run& r, const Table& moments, std::int64_t c) {
  return 1 / std::sqrt(moments[kVariance][c] + r.attrs.real("eps"));
}

void expect_channels(const Call& c) {
  c.expect_floating(2, 5, "batch, channels and up to 3 of space");
  if (c[0].shape[1] == 0) c.refuse(ErrorKind::shape, "the input has no channels.");
}

Spec moments_shape(Call& c) {
  c.name = "batch_norm";
  expect_channels(c);
  if (count_of(c[0].shape) < 2 * c[0].shape[1]) {
    c.refuse(ErrorKind::shape,
             "training needs more than one value for each channel, but the input's shape is {}. "
             "Use a larger batch or larger images.",
             text_of(c[0].shape));
  }
  return {{3, c[0].shape[1]}, DType::float64};
}

Tensor moments(const Run& r) {
  return with_real_type(r[0], [&]<typename T>(T) {
    ChannelMatrix<T> x(r[0]);
    const std::int64_t n = x.channels();
    const auto count = static_cast<double>(x.rows());
    Tensor result = at::empty({3, n}, r.options()).zero_();
    auto* out = result.mutable_data_ptr<double>();
    double* mean = out + kMean * n;
    std::vector<double> sums(2 * n);
    // Sums around a point near the mean lose no precision. A few rows usually give such a point,
    // and otherwise the first pass does.
    x.estimate_mean(mean);
    bool near = false;
    for (int pass = 0; pass < 2 && !near; ++pass) {
      x.around(mean).centred_sums(sums.data());
      near = true;
      for (std::int64_t c = 0; c < n; ++c) {
        const double offset = sums[c] / count;
        out[kCount * n + c] = count;
        mean[c] = static_cast<T>(mean[c]) + offset;
        out[kVariance * n + c] = std::max(sums[n + c] / count - offset * offset, 0.0);
        near = near && offset * offset <= out[kVariance * n + c];
      }
    }
    return result;
  });
}

// The inputs are x, the moments to normalise with, the weight and the bias.
Spec batch_norm_shape(Call& c) {
  expect_channels(c);
  const std::int64_t channels = c[0].shape[1];
  if (c[1].shape.at(1) != channels || c[2].shape != Shape{channels}) {
    c.refuse(ErrorKind::shape,
             "the input {} has {} channels, but the weight is {} and the statistics [{}].",
             text_of(c[0].shape), channels, text_of(c[2].shape), c[1].shape[1]);
  }
  c.expect_shape(3, "bias", {channels});
  return c[0];
}

Tensor batch_norm(const Run& r) {
  const bool may_overwrite = r.may_overwrite(0);
  return with_real_type(r[0], [&]<typename T>(T) {
    ChannelMatrix<T> x(r[0]);
    const Table moments(r[1]);
    const Table weight(r[2]);
    const Table bias(r[3]);
    std::vector<T> scale;
    std::vector<T> shift;
    for (std::int64_t c = 0; c < x.channels(); ++c) {
      scale.push_back(static_cast<T>(weight[0][c] * inverse_std(r, moments, c)));
      shift.push_back(static_cast<T>(bias[0][c]));
    }
    const TailOperands<T> tail(r, std::move(scale), std::move(shift));
    const Tensor out = ChannelMatrix<T>::output(r, may_overwrite, x.tensor());
    x.around(moments[kMean]).finish(tail.view(), out.mutable_data_ptr<T>());
    return out.movedim(-1, 1).to(r.options());
  });
}

// From the gradient, x and the moments: the gradients of the bias and of the weight, as two rows.
Tensor grad_sums(const Run& r) {
  return with_real_type(r[1], [&]<typename T>(T) {
    ChannelMatrix<T> x(r[1]);
    const Tensor grad = ChannelMatrix<T>::arranged(r[0]);
    const Table moments(r[2]);
    Tensor result = at::empty({2, x.channels()}, r.options());
    auto* sums = result.mutable_data_ptr<double>();
    x.around(moments[kMean]).grad_sums(grad.const_data_ptr<T>(), sums);
    for (std::int64_t c = 0; c < x.channels(); ++c) {
      sums[x.channels() + c] *= inverse_std(r, moments, c);
    }
    return result;
  });
}

// From the gradient, x, the moments, the weight and, if the moments are x's own, grad_sums().
Tensor input_grad(const Run& r) {
  const bool may_overwrite = r.may_overwrite(0);
  return with_real_type(r[1], [&]<typename T>(T) {
    ChannelMatrix<T> x(r[1]);
    const Tensor grad = ChannelMatrix<T>::arranged(r[0]);
    const Table moments(r[2]);
    const Table weight(r[3]);
    const auto sums = r.inputs.size() > 4 ? std::optional<Table>(r[4]) : std::nullopt;
    std::vector<T> grad_scale(x.channels());
    std::vector<T> scale(x.channels());
    std::vector<T> shift(x.channels());
    for (std::int64_t c = 0; c < x.channels(); ++c) {
      const double inverse = inverse_std(r, moments, c);
      const double gain = weight[0][c] * inverse;
      grad_scale[c] = static_cast<T>(gain);
      if (!sums) continue;
      scale[c] = static_cast<T>(-gain * inverse * (*sums)[1][c] / moments[kCount][c]);
      shift[c] = static_cast<T>(-gain * (*sums)[0][c] / moments[kCount][c]);
    }
    const Tensor out = ChannelMatrix<T>::output(r, may_overwrite, grad);
    x.around(moments[kMean])
        .affine_with(grad.const_data_ptr<T>(), grad_scale.data(), scale.data(), shift.data(),
                     out.mutable_data_ptr<T>());
    return out.movedim(-1, 1).to(r.options());
  });
}

Value row_of(const Value& table, std::int64_t row) {
  return call("reshape", {call("narrow", {table}, {{"dim", 0}, {"start", row}, {"length", 1}})},
              {{"shape", Shape{-1}}});
}

Value batch_norm_gradient(Backward& b) {
  if (b.index == 1) return nullptr;
  const Attrs& attrs = b.self->attrs;
  Values inputs = {b.grad, b[0], b[1], b[2]};
  if (b.index == 0 && !attrs.flag("training")) return call("batch_norm_grad", inputs, attrs);
  if (!b.shared) b.shared = call("batch_norm_sums", {b.grad, b[0], b[1]}, attrs);
  if (b.index != 0) return row_of(b.shared, b.index == 2 ? 1 : 0);
  inputs.push_back(b.shared);
  return call("batch_norm_grad", inputs, attrs);
}

// From a running mean or variance and a batch's moments: its next value. Variances are unbiased.
Tensor running_statistic(const Run& r) {
  const Tensor count = r[1][kCount];
  const Tensor seen =
      r.attrs.flag("variance") ? r[1][kVariance].mul(count).div(count.sub(1)) : r[1][kMean];
  return r[0].lerp(seen.to(r.options()), r.attrs.real("momentum"));
}

Spec fixed_moments_shape(Call& c) {
  c.name = "batch_norm";
  if (c[0].rank() != 1) {
    c.refuse(ErrorKind::shape, "`running_mean` must have one axis, but its shape is {}.",
             text_of(c[0].shape));
  }
  c.expect_shape(1, "running_var", c[0].shape);
  return {{3, c[0].shape[0]}, DType::float64};
}

Tensor fixed_moments(const Run& r) {
  Tensor moments = at::empty(r.shape, r.options()).zero_();
  moments[kMean].copy_(r[0]);
  moments[kVariance].copy_(r[1]);
  return moments;
}

// Half precision is widened, on the way in and on the way out, but for bfloat16 on the GPU.
std::int64_t norm_scratch(const Chunk& chunk) {
  const Spec& x = chunk.node.inputs[0]->spec;
  const bool widens = x.dtype == DType::float16 || (is_half(x.dtype) && x.device == Device::cpu);
  return 32 * x.shape[1] + chunk.layout_bytes() +
         (widens ? 2 * (chunk.inputs_bytes() + chunk.output_bytes()) : 0);
}

// The GPU's partial sums take up to half a byte for each element.
std::int64_t sums_scratch(const Chunk& chunk) {
  const bool on_gpu = chunk.node.spec.device == Device::cuda;
  return norm_scratch(chunk) + (on_gpu ? count_of(chunk.input_shape(0)) / 2 : 0);
}

constexpr Cost kReduces = {.scratch = sums_scratch};
constexpr Cost kMaps = {.result = Cost::Result::in_place,
                        .scratch = norm_scratch,
                        .layout = Cost::Layout::channels_last};

const Registration kOps = {
    {.name = "moments",
     .shape = moments_shape,
     .batch = [](const Node&) { return Splits{{.inputs = {0}, .merge = Merge::moments}}; },
     .run = by_device<moments, on_gpu::moments>,
     .cost = kReduces,
     .differentiable = false},
    // From a mean and a variance. Their count is never read.
    {.name = "fixed_moments",
     .shape = fixed_moments_shape,
     .run = fixed_moments,
     .cost = kLean,
     .differentiable = false},
    {.name = "running_statistic",
     .shape =
         [](Call& c) {
           c.name = "batch_norm";
           c.expect_shape(0, "running_mean", {c[1].shape.at(1)});
           return c[0];
         },
     .run = running_statistic,
     .cost = {.scratch = [](const Chunk& chunk) { return 2 * chunk.inputs_bytes(); }},
     .differentiable = false},
    {.name = "batch_norm",
     .shape = batch_norm_shape,
     .batch = per_sample,
     .gradient = batch_norm_gradient,
     .run = by_device<batch_norm, on_gpu::batch_norm>,
     .cost = kMaps},
    {.name = "batch_norm_sums",
     .shape = [](Call& c) { return Spec{{2, c[0].shape[1]}, DType::float64}; },
     .batch = [](const Node&) { return Splits{{.inputs = {0, 0, kWhole}}}; },
     .run = by_device<grad_sums, on_gpu::batch_norm_sums>,
     .cost = kReduces},
    {.name = "batch_norm_grad",
     .shape = like_input,
     .batch = [](const Node& node) { return across_other_axes(node, {1}, 2); },
     .run = by_device<input_grad, on_gpu::batch_norm_grad>,
     .cost = kMaps},
};

}  // namespace
}  // namespace lt
