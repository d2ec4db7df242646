// The operations of the built-in models in float32, with their gradients, against float64 on the
// CPU. The sizes leave a remainder in every vector and tile, and reach each of our own kernels.
#include <map>

#include "check.h"
#include "ops/quantize.h"
#include "ops/registry.h"
#include "ops/run.h"

namespace lt::check {
namespace {

using Numbers = std::map<std::string_view, std::vector<double>>;

// Attributes as numbers. A choice is its place, and what is left out stays as it is.
struct Given final : Fields {
  explicit Given(Numbers numbers) : numbers(std::move(numbers)) {}

  void visit(std::string_view name, Field field) override {
    if (!offers(name)) return;
    const std::vector<double>& x = numbers.at(name);
    std::visit(
        [&]<typename T>(T* own) {
          if constexpr (std::is_arithmetic_v<T>) *own = static_cast<T>(x[0]);
          if constexpr (std::is_same_v<T, Shape>) own->assign(x.begin(), x.end());
          if constexpr (std::is_same_v<T, Choice>) own->index = static_cast<std::size_t>(x[0]);
        },
        field);
  }
  [[nodiscard]] bool offers(std::string_view name) const override { return numbers.contains(name); }

  Numbers numbers;
};

Ref op(std::string_view name, Refs inputs, Numbers attributes = {}) {
  Given given(std::move(attributes));
  return apply(entry_named(name), std::move(inputs), given);
}

Ref convolved(Refs x, double stride, double padding, double groups = 1, bool transposed = false) {
  const auto each = [&](double n) { return std::vector(x[0].spec().rank() - 2, n); };
  return op("conv", x,
            {{"stride", each(stride)},
             {"padding", each(padding)},
             {"dilation", each(1)},
             {"output_padding", each(0)},
             {"groups", {groups}},
             {"transposed", {transposed ? 1.0 : 0.0}}});
}

struct Operation {
  const char* name;
  std::vector<Shape> inputs;
  Ref (*build)(const Refs&);
};

std::vector<Operation> operations() {
  const Shape images = {2, 19, 13, 15}, volumes = {1, 17, 3, 9, 10}, tokens = {1, 2, 37, 32};
  return {
      {"Winograd", {images, {18, 19, 3, 3}, {18}}, [](auto& x) { return convolved(x, 1, 1); }},
      {"Winograd in 3-D", {volumes, {16, 17, 3, 3, 3}}, [](auto& x) { return convolved(x, 1, 1); }},
      {"1 x 1", {images, {35, 19, 1, 1}}, [](auto& x) { return convolved(x, 1, 0); }},
      {"stem", {{2, 3, 33, 41}, {16, 3, 7, 7}}, [](auto& x) { return convolved(x, 2, 3); }},
      {"depthwise", {images, {19, 1, 7, 7}, {19}}, [](auto& x) { return convolved(x, 1, 3, 19); }},
      {"transposed",
       {volumes, {17, 8, 2, 2, 2}},
       [](auto& x) { return convolved(x, 2, 0, 1, true); }},
      {"product", {{70, 33}, {33, 45}}, [](auto& x) { return op("matmul", x); }},
      {"attention", {tokens, tokens, tokens}, [](auto& x) { return op("attention", x); }},
      {"batch norm", {images, {19}, {19}}, [](auto& x) { return trained_norm(x[0], x[1], x[2]); }},
      {"layer norm", {tokens, {32}, {32}}, [](auto& x) { return op("layer_norm", x); }},
      {"gelu", {images}, [](auto& x) { return op("gelu", x); }},
      {"chain",
       {images, images},
       [](auto& x) { return op("relu", {op("mul", {plus(x[0], 0.5), x[1]})}); }},
      {"max pool",
       {images},
       [](auto& x) {
         return op(
             "pool", x,
             {{"size", {3, 3}}, {"stride", {2, 2}}, {"padding", {1, 1}}, {"dilation", {1, 1}}});
       }},
      {"bilinear",
       {images},
       [](auto& x) { return op("interpolate", x, {{"size", {26, 30}}, {"mode", {1}}}); }},
      {"nearest", {images}, [](auto& x) { return op("interpolate", x, {{"size", {26, 30}}}); }},
      {"bicubic",
       {images},
       [](auto& x) { return op("interpolate", x, {{"size", {17, 22}}, {"mode", {2}}}); }},
      {"pixel shuffle",
       {{2, 20, 5, 7}},
       [](auto& x) { return op("pixel_shuffle", x, {{"factor", {2}}}); }},
      {"cross entropy",
       {images},
       [](auto& x) {
         return mean_cross_entropy(x[0], integer_data({2, 13, 15}, 19, x[0].spec().device, 9), {0});
       }},
      {"CTC", {{40, 3, 9}}, [](auto& x) {
         return total_ctc_loss(x[0], ctc_targets(x[0].spec().shape, 12, true), true);
       }}};
}

// The result, and then the gradients. Every type and device starts from the same numbers.
Refs results_of(const Operation& operation, DType dtype, Device device) {
  const auto data = [&](const Shape& shape, int key) {
    const Ref drawn = normal_data(shape, DType::float32, Device::cpu, key);
    return build(moved, build(cast, drawn, dtype), device);
  };
  Refs inputs;
  for (int key = 0; const Shape& shape : operation.inputs) {
    inputs.push_back(evaluated(variable(data(shape, ++key), true)));
  }
  Refs results = {evaluated(operation.build(inputs))};
  const Spec& spec = results[0].spec();
  expect(spec.layout != Layout::channels_last || is_arranged(*results[0].buffer(), spec.layout),
         fmt::format("{} has its channels last, as it says", operation.name));
  backward(results[0], data(spec.shape, 0), false);
  for (const Ref& x : inputs) results.push_back(x->slot->grad);
  return results;
}

void compare(const Operation& operation, DType dtype, Device device, double most) {
  const Refs found = results_of(operation, dtype, device);
  const Refs wanted = results_of(operation, DType::float64, Device::cpu);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const double error = relative_error({found[i]}, {wanted[i]});
    expect(error <= most,
           fmt::format("{} in {}, result {}: {}", operation.name, name_of(dtype), i, error));
  }
}

void expect_equal(const char* what, const Ref& found, const Ref& wanted) {
  expect(relative_error({found}, {wanted}) == 0, what);
}

// Each against plain operations in float64.
void check_exact_results(Device device) {
  const Ref scores = laid_out(normal_data({2, 19, 13, 15}, DType::float32, device, 1), true);
  const Ref wide = build(cast, scores, DType::float64);
  const Ref classes = op("argmax", {scores}, {{"dims", {1}}, {"keepdim", {1}}});
  expect_equal("argmax", op("gather", {wide, classes}, {{"dim", {1}}}),
               op("amax", {wide}, {{"dims", {1}}, {"keepdim", {1}}}));

  const Ref bytes = build(quantize, Refs{scores}, Quantize{{0x1p-5, 128}});
  const Ref levels = plus(op("round", {times(wide, 32)}), 128);
  expect_equal("quantize", bytes,
               op("clamp_max", {op("clamp_min", {levels, build(number, 0)}), build(number, 255)}));

  const Ref left = integer_data({9, 40}, 1000, device, 2);
  const Ref right = integer_data({40, 7}, 1000, device, 3);
  expect_equal(
      "a product of integers", op("matmul", {left, right}),
      op("matmul", {build(cast, left, DType::float64), build(cast, right, DType::float64)}));
}

}  // namespace

void check_operations(Device device) {
  for (const Operation& operation : operations()) compare(operation, DType::float32, device, 3e-5);
  check_exact_results(device);
  if (device == Device::cpu) {
    compare({"instance norm",
             {{2, 17, 3, 9, 10}, {17}, {17}},
             [](auto& x) { return op("instance_norm", x, {{"slope", {0.01}}}); }},
            DType::float32, device, 3e-5);
    return;
  }
  // Each element of the gradient is a sum of a thousand terms.
  compare({"bilinear",
           {{1, 16, 3, 3}},
           [](auto& x) { return op("interpolate", x, {{"size", {48, 48}}, {"mode", {1}}}); }},
          DType::bfloat16, device, 0x1p-7);
}

}  // namespace lt::check
