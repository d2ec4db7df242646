// Convolution, linear layers, batch norm, sums and activations on bytes.
#include "ops/int8.h"

#include <ATen/ops/empty.h>

#include "kernels/cpu/int8_conv.h"
#include "kernels/cpu/int8_maps.h"
#include "ops/rules.h"
#include "ops/tail.h"

namespace lt {
namespace {

std::vector<float> floats_of(const Tensor& x) {
  const Tensor dense = x.contiguous();
  return {dense.const_data_ptr<float>(), dense.const_data_ptr<float>() + dense.numel()};
}

// A linear layer is a convolution of one row of pixels.
cpu::Int8Conv conv_of(const Attrs& attrs, const Shape& x, const Shape& weight) {
  if (weight.size() == 2) {
    return {1, weight[1], weight[0], {{{}, {}, {.length = count_of(x) / weight[1]}}}};
  }
  cpu::Int8Conv conv{x[0], x[1], weight[0], {}};
  const Shape stride = attrs.integers("stride");
  const Shape padding = attrs.integers("padding");
  const Shape dilation = attrs.integers("dilation");
  for (std::size_t i = 0; i < stride.size(); ++i) {
    conv.axes.at(3 - stride.size() + i) = {x[i + 2], weight[i + 2], stride[i], padding[i],
                                           dilation[i]};
  }
  return conv;
}

// The inputs begin with x, the int8 weight and its scales.
Tensor convolve(const Run& r) {
  const std::int64_t channels = r[1].dim() == 2 ? r[0].dim() - 1 : 1;
  const Int8Result result(r, channels, floats_of(r[2]));
  conv_of(r.attrs, r[0].sizes().vec(), r[1].sizes().vec())
      .run(with_last(r[0], channels).const_data_ptr<std::uint8_t>(),
           static_cast<int>(r.attrs.integer("zero_point")),
           with_last(r[1], 1).const_data_ptr<std::int8_t>(), result.tail());
  return result.tensor();
}

std::int64_t conv_scratch(const Chunk& chunk) {
  const Shape weight = chunk.input_shape(1);
  return (weight.size() == 4 ? chunk.layout_bytes() : chunk.inputs_bytes()) +
         conv_of(chunk.node.attrs, chunk.input_shape(0), weight).scratch_bytes();
}

// Counted as float operations that would take as long.
double conv_flops(const Node& node) {
  const Shape& weight = node.inputs[1]->spec.shape;
  return static_cast<double>(count_of(node.spec.shape)) *
         static_cast<double>(count_of({weight.begin() + 1, weight.end()})) / 2;
}

// The tail alone.
Tensor rescale(const Run& r) {
  const std::int64_t channels = r.shape[1];
  const Int8Result result(r, 1, std::vector<float>(channels, 1),
                          static_cast<int>(r.attrs.integer("zero_point")));
  cpu::finish_bytes(with_last(r[0], 1).const_data_ptr<std::uint8_t>(), r[0].numel() / channels,
                    channels, result.tail());
  return result.tensor();
}

const Registration kOps = {
    {.name = "int8_conv",
     .shape = int8_shape,
     .batch = int8_batch,
     .run = convolve,
     .cost = {.scratch = conv_scratch, .flops = conv_flops, .layout = Cost::Layout::channels_last}},
    {.name = "int8_linear",
     .shape = int8_shape,
     .batch = int8_batch,
     .run = convolve,
     .cost = {.scratch = conv_scratch, .flops = conv_flops}},
    {.name = "int8_rescale",
     .shape = int8_shape,
     .batch = int8_batch,
     .run = rescale,
     .cost = {.scratch = layout_scratch, .layout = Cost::Layout::channels_last}},
};

}  // namespace

Spec int8_shape(Call& c) {
  return {shape_setting(c), c.attrs.has("out_scale") ? DType::uint8 : DType::float32};
}

Splits int8_batch(const Node& node) {
  Splits splits = per_sample(node);
  if (node.attrs.has("other_at")) splits[0].inputs[node.attrs.integer("other_at")] = 0;
  return splits;
}

Int8Result::Int8Result(const Run& r, std::int64_t channels, std::vector<float> units, int offset) {
  const auto setting = [&](std::string_view name, float otherwise) {
    return r.attrs.has(name) ? static_cast<float>(r.attrs.real(name)) : otherwise;
  };
  const std::size_t count = units.size();
  std::vector<float> bias(count);
  if (r.attrs.has("bias_at")) bias = floats_of(r[r.attrs.integer("bias_at")]);
  const float step = setting("scale", 1);
  for (std::size_t c = 0; c < count; ++c) {
    units[c] *= step;
    bias[c] -= static_cast<float>(offset) * units[c];
  }
  const TailOperands<float> operands(r, std::move(units), std::move(bias));
  const cpu::Tail<float> folded = operands.view();

  const float out_step = setting("out_scale", 1);
  tail_.addend_scale = setting("other_scale", 0) / out_step;
  tail_.slope = setting("slope", 1);
  tail_.zero_point = setting("out_zero_point", 0);
  const float addend_zero = setting("other_zero_point", 0) * tail_.addend_scale;
  scale_.resize(count + cpu::kMostLanes);
  shift_.resize(count + cpu::kMostLanes);
  for (std::size_t c = 0; c < count; ++c) {
    scale_[c] = folded.scale[c] / out_step;
    shift_[c] = folded.shift[c] / out_step - addend_zero;
  }
  if (r.attrs.has("other_at")) addend_ = with_last(r[r.attrs.integer("other_at")], channels);

  Shape stored = r.shape;
  std::rotate(stored.begin() + channels, stored.begin() + channels + 1, stored.end());
  result_ = at::empty(stored, r.options()).movedim(-1, channels);
}

cpu::Int8Tail Int8Result::tail() const {
  cpu::Int8Tail tail = tail_;
  tail.scale = scale_.data();
  tail.shift = shift_.data();
  if (addend_.defined()) tail.addend = addend_.const_data_ptr<std::uint8_t>();
  if (result_.scalar_type() == at::kByte) {
    tail.bytes = result_.mutable_data_ptr<std::uint8_t>();
  } else {
    tail.reals = result_.mutable_data_ptr<float>();
  }
  return tail;
}

}  // namespace lt
