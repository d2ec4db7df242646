// To and from 8 bits, leaky ReLU on 8 bits, and the counts that calibration takes.
//
// A coding is the settings "scale" and "zero_point". With the setting "axis", the input after the
// first has a scale for each channel, and another may have zero points.
#include "kernels/cpu/quantize.h"

#include <ATen/ops/empty_strided.h>
#include <ATen/ops/zeros.h>

#include "kernels/cuda/launch.h"
#include "ops/rules.h"
#include "ops/run.h"

namespace lt {
namespace {

int lowest_of(DType dtype) { return dtype == DType::int8 ? -128 : 0; }

void expect_bytes(const Call& c, DType dtype) {
  if (dtype != DType::uint8 && dtype != DType::int8) {
    c.refuse(ErrorKind::value, "the integers must be uint8 or int8, not {}.", name_of(dtype));
  }
}

void expect_channels(Call& c) {
  if (!c.attrs.has("axis")) return;
  const std::int64_t axis = c.axis(c.attrs.integer("axis"), c[0].rank());
  c.attrs.set({"axis", axis});
  for (std::size_t i = 1; i < std::max<std::size_t>(c.inputs.size(), 2); ++i) {
    c.expect_shape(i, i == 1 ? "scale" : "zero_point", {c[0].shape[axis]});
    c.inputs[i] = cast(c.inputs[i], i == 1 ? DType::float32 : DType::int32);
  }
}

Splits across_elements(const Node& node) {
  return across_other_axes(node, node.attrs.has("axis") ? node.attrs.integers("axis") : Shape());
}

Tensor dense(const Tensor& x) { return x.is_non_overlapping_and_dense() ? x : x.clone(); }

const std::uint8_t* bytes_of(const Tensor& x) {
  return static_cast<const std::uint8_t*>(x.const_data_ptr());
}

// The first input without gaps, a result that is laid out alike, and their codings.
struct Conversion {
  Conversion(const Run& r, DType integers)
      : x(dense(r[0])), out(at::empty_strided(x.sizes(), x.strides(), r.options())) {
    codings.common.lowest = lowest_of(integers);
    if (!r.attrs.has("axis")) {
      codings.common.scale = static_cast<float>(r.attrs.real("scale"));
      codings.common.zero_point = static_cast<int>(r.attrs.integer("zero_point"));
      return;
    }
    scales = r[1].contiguous();
    codings.scales = scales.const_data_ptr<float>();
    if (r.inputs.size() > 2) {
      zero_points = r[2].contiguous();
      codings.zero_points = zero_points.const_data_ptr<std::int32_t>();
    }
    const std::int64_t axis = r.attrs.integer("axis");
    codings.channels = x.size(axis);
    codings.run = codings.channels > 1 ? x.stride(axis) : x.numel();
  }

  Tensor x, out, scales, zero_points;
  Codings codings;
};

Tensor quantize(const Run& r) {
  const Conversion c(r, r.node.spec.dtype);
  const std::int64_t count = c.x.numel();
  const auto* x = c.x.const_data_ptr<float>();
  auto* out = static_cast<std::uint8_t*>(c.out.mutable_data_ptr());
  if (r.on_gpu()) {
    cuda::launch_over(count, cuda::Quantize{c.codings, count, x, out});
  } else {
    cpu::quantize(c.codings, count, x, out);
  }
  return c.out;
}

Tensor dequantize(const Run& r) {
  const Conversion c(r, r.node.inputs[0]->spec.dtype);
  const std::int64_t count = c.x.numel();
  auto* out = c.out.mutable_data_ptr<float>();
  if (r.on_gpu()) {
    cuda::launch_over(count, cuda::Dequantize{c.codings, count, bytes_of(c.x), out});
  } else {
    cpu::dequantize(c.codings, count, bytes_of(c.x), out);
  }
  return c.out;
}

// "scale" and "zero_point" hold the input's, and then the result's.
ByteTable leaky_table(const Run& r) {
  const auto coding = [&](std::size_t i) {
    return Coding{static_cast<float>(r.attrs.reals("scale").at(i)),
                  static_cast<int>(r.attrs.reals("zero_point").at(i)),
                  lowest_of(r.node.spec.dtype)};
  };
  const Coding from = coding(0);
  const Coding to = coding(1);
  const auto slope = static_cast<float>(r.attrs.real("slope"));
  ByteTable table;
  for (std::size_t byte = 0; byte < table.size(); ++byte) {
    const float x = from.decoded(static_cast<std::uint8_t>(byte));
    table[byte] = to.encoded(x > 0 ? x : x * slope);
  }
  return table;
}

Tensor leaky_relu(const Run& r) {
  const bool in_place = r.may_overwrite(0);
  const Tensor x = dense(r[0]);
  Tensor result = in_place ? x : at::empty_strided(x.sizes(), x.strides(), r.options());
  const std::int64_t count = x.numel();
  auto* out = static_cast<std::uint8_t*>(result.mutable_data_ptr());
  if (r.on_gpu()) {
    cuda::launch_over((count + cuda::LookUp::kPacket - 1) / cuda::LookUp::kPacket,
                      cuda::LookUp{leaky_table(r), count, bytes_of(x), out}, 0, sizeof(ByteTable));
  } else {
    cpu::look_up(leaky_table(r), count, bytes_of(x), out);
  }
  return result;
}

Spec histogram_shape(Call& c) {
  if (c[0].dtype != DType::float32 || c[0].device != Device::cpu) {
    c.refuse(ErrorKind::value, "the input must be float32, on the CPU.");
  }
  return {{std::int64_t{1} << cpu::kBinBits}, DType::int64};
}

Splits histogram_batch(const Node& node) {
  Splits splits;
  for (int axis = 0; axis < node.inputs[0]->spec.rank(); ++axis) splits.push_back({{axis}});
  return splits;
}

Tensor histogram(const Run& r) {
  const Tensor x = dense(r[0]);
  Tensor counts = at::zeros(r.shape, r.options());
  cpu::count_in_bins(x.numel(), x.const_data_ptr<float>(), counts.mutable_data_ptr<std::int64_t>());
  return counts;
}

constexpr Cost kConverts = {.scratch = layout_scratch, .layout = Cost::Layout::like_inputs};

const Registration kOps = {
    {.name = "quantize",
     .shape =
         [](Call& c) {
           expect_bytes(c, c.attrs.dtype());
           expect_channels(c);
           c.inputs[0] = cast(c.inputs[0], DType::float32);
           return Spec{c[0].shape, c.attrs.dtype()};
         },
     .batch = across_elements,
     .run = quantize,
     .cost = kConverts},
    {.name = "dequantize",
     .shape =
         [](Call& c) {
           expect_bytes(c, c[0].dtype);
           expect_channels(c);
           return Spec{c[0].shape, DType::float32};
         },
     .batch = across_elements,
     .run = dequantize,
     .cost = kConverts,
     .differentiable = false},
    {.name = "quantized_leaky_relu",
     .shape =
         [](Call& c) {
           expect_bytes(c, c[0].dtype);
           return c[0];
         },
     .batch = across_elements,
     .run = leaky_relu,
     .cost = {.result = Cost::Result::in_place,
              .scratch = layout_scratch,
              .layout = Cost::Layout::like_inputs}},
    {.name = "histogram",
     .shape = histogram_shape,
     .batch = histogram_batch,
     .run = histogram,
     .cost = {.scratch = layout_scratch}},
};

}  // namespace
}  // namespace lt
