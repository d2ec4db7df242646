#include "ops/tail.h"

#include "kernels/cpu/channels.h"
#include "ops/merge.h"

namespace lt {
namespace {

Tensor operand(const Run& r, std::string_view setting) {
  return r.attrs.has(setting) ? in_preferred_layout(r[r.attrs.integer(setting)]) : Tensor();
}

template <typename T>
std::vector<T> values_of(const Tensor& x) {
  const Tensor dense = x.to(kTorchType<T>).contiguous();
  return {dense.const_data_ptr<T>(), dense.const_data_ptr<T>() + dense.numel()};
}

}  // namespace

bool has_tail(const Node& node) { return node.attrs.has("own_inputs"); }

std::size_t own_inputs(const Node& node) {
  return has_tail(node) ? node.attrs.integer("own_inputs") : node.inputs.size();
}

std::string tail_text(const Node& node) {
  const auto with = [&](std::string_view setting, const char* text) {
    return node.attrs.has(setting) ? text : "";
  };
  return fmt::format("{}{}{}{}", with("norm_at", "+batch_norm"), with("addend_at", "+add"),
                     with("gate_at", "+relu_grad"), with("relu", "+relu"));
}

std::int64_t tail_scratch(const Chunk& chunk) {
  std::int64_t bytes = 0;
  for (std::size_t i = own_inputs(chunk.node); i < chunk.node.inputs.size(); ++i) {
    if ((chunk.channels_last >> i & 1U) == 0) bytes += chunk.input_bytes(i);
  }
  return bytes;
}

template <typename T>
TailOperands<T>::TailOperands(const Run& r, std::vector<T> scale, std::vector<T> shift)
    : scale_(std::move(scale)),
      shift_(std::move(shift)),
      addend_(operand(r, "addend_at")),
      gate_(operand(r, "gate_at")),
      relu_(r.attrs.flag("relu")) {
  if (!r.attrs.has("norm_at")) return;
  const std::int64_t at = r.attrs.integer("norm_at");
  const std::size_t channels = scale_.size();
  const std::vector<double> moments = values_of<double>(r[at]);
  const std::vector<T> weight = values_of<T>(r[at + 1]);
  const std::vector<T> bias = values_of<T>(r[at + 2]);
  const double eps = r.attrs.real("eps");
  for (std::size_t c = 0; c < channels; ++c) {
    const double gain = weight[c] / std::sqrt(moments[kVariance * channels + c] + eps);
    scale_[c] = static_cast<T>(scale_[c] * gain);
    shift_[c] = static_cast<T>((shift_[c] - moments[kMean * channels + c]) * gain + bias[c]);
  }
}

template <typename T>
TailOperands<T>::TailOperands(const Run& r, const std::optional<Tensor>& bias)
    : TailOperands(r, std::vector<T>(r.shape[1], 1),
                   bias ? values_of<T>(*bias) : std::vector<T>(r.shape[1])) {}

template <typename T>
cpu::Tail<T> TailOperands<T>::view() const {
  const auto data = [](const Tensor& x) { return x.defined() ? x.const_data_ptr<T>() : nullptr; };
  return {scale_.data(), shift_.data(), data(addend_), data(gate_), relu_};
}

template class TailOperands<float>;
template class TailOperands<double>;

Tensor finished(const Run& r, const Tensor& result) {
  if (!has_tail(r.node)) return result;
  return with_real_type(result, [&]<typename T>(T) {
    const std::int64_t channels = result.size(1);
    const std::vector<T> zeros(channels);
    T* data = result.mutable_data_ptr<T>();
    cpu::Channels<T>{result.numel() / channels, channels, data, zeros.data()}.finish(
        TailOperands<T>(r, std::nullopt).view(), data);
    return result;
  });
}

}  // namespace lt
