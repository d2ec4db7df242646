// Operations on class scores and a target that may hold void ids: the loss and the metrics' counts.
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/zeros.h>

#include "kernels/cpu/argmax.h"
#include "kernels/cpu/confusion.h"
#include "kernels/cpu/cross_entropy.h"
#include "ops/on_gpu.h"
#include "ops/rules.h"
#include "ops/run.h"
#include "ops/scored.h"

namespace lt {
namespace {

// Each thread holds a square table of counts.
constexpr std::int64_t kMostClasses = 4096;

void expect_scores_and_target(Call& c) {
  c.expect_floating(2, 5, "batch, classes and up to 3 of space");
  expect_indices(c, 1, "target");
  Shape pixels = c[0].shape;
  pixels.erase(pixels.begin() + 1);
  if (c[0].shape[1] == 0) c.refuse(ErrorKind::shape, "the scores have no classes.");
  if (c[1].shape == pixels) return;
  // The first axis is the batch here, marked or not.
  if (c[1].shape.size() == pixels.size() && c[1].shape[0] != pixels[0]) {
    c.refuse(ErrorKind::batch,
             "a batch of {} meets a batch of {}: the scores are {} and the target {}.", pixels[0],
             c[1].shape[0], text_of(c[0].shape), text_of(c[1].shape));
  }
  c.refuse(ErrorKind::shape, "scores of shape {} need a target of shape {}, not {}.",
           text_of(c[0].shape), text_of(pixels), text_of(c[1].shape));
}

Spec loss_shape(Call& c) {
  expect_scores_and_target(c);
  return {c[1].shape, c[0].dtype};
}

Splits loss_batch(const Node& node) {
  Splits splits;
  for (int axis = 0; axis < node.inputs[1]->spec.rank(); ++axis) {
    splits.push_back({.inputs = {axis == 0 ? 0 : axis + 1, axis}, .output = axis});
  }
  return splits;
}

Tensor cross_entropy(const Run& r) {
  return with_real_type(r[0], [&]<typename T>(T) {
    const Scored<T> in(r[0], r[1], r.attrs);
    const Tensor loss = at::empty(r.shape, in.scores.options());
    cpu::cross_entropy(in.view(), in.ids(), in.labels, loss.mutable_data_ptr<T>());
    return loss.to(r.options());
  });
}

Tensor cross_entropy_grad(const Run& r) {
  return with_real_type(r[1], [&]<typename T>(T) {
    const Scored<T> in(r[1], r[2], r.attrs);
    const Tensor upstream = r[0].to(kTorchType<T>).contiguous();
    const Tensor grad = at::empty_like(in.scores);
    Tensor loss = r[3].to(kTorchType<T>).contiguous();
    // In half precision, it has too few digits.
    if (r[3].scalar_type() != kTorchType<T>) {
      cpu::cross_entropy(in.view(), in.ids(), in.labels, loss.mutable_data_ptr<T>());
    }
    cpu::cross_entropy_grad(in.view(), in.ids(), in.labels, loss.const_data_ptr<T>(),
                            upstream.const_data_ptr<T>(), grad.mutable_data_ptr<T>());
    return grad.to(r.options());
  });
}

// From a target and the weight of each class: the weight of each pixel, which is 0 if it is void.
Tensor pixel_weights(const Run& r) {
  const Tensor target = r[0].contiguous();
  const LabelSet labels(r[1].numel(), r.attrs.integers("void"));
  return with_real_type(r[1], [&]<typename T>(T) {
    const Tensor weights = r[1].to(kTorchType<T>).contiguous();
    const Tensor result = at::empty(r.shape, weights.options());
    const auto* ids = target.const_data_ptr<std::int64_t>();
    const T* of_class = weights.const_data_ptr<T>();
    T* out = result.mutable_data_ptr<T>();
    for (std::int64_t i = 0, n = target.numel(); i < n; ++i) {
      out[i] = labels.scored(ids[i]) ? of_class[ids[i]] : T{0};
    }
    return result.to(r.options());
  });
}

// The input holds scores, or with the setting "classes" predicted ids. See confusion.h.
Spec confusion_shape(Call& c) {
  c.name = "the metric";
  if (c.attrs.has("classes")) {
    expect_indices(c, 0, "input");
    expect_indices(c, 1, "target");
    c.expect_shape(1, "target", c[0].shape);
  } else {
    expect_scores_and_target(c);
  }
  const std::int64_t classes = c.attrs.has("classes") ? c.attrs.integer("classes") : c[0].shape[1];
  if (classes > kMostClasses) {
    c.refuse(ErrorKind::value, "there are {} classes, and the limit is {}.", classes, kMostClasses);
  }
  return {{classes + 1, classes + 1}, DType::int64};
}

Splits confusion_batch(const Node& node) {
  Splits splits = loss_batch(node);
  for (Split& split : splits) {
    if (node.attrs.has("classes")) split.inputs[0] = split.inputs[1];
    split.output = kWhole;
  }
  return splits;
}

Tensor confusion(const Run& r) {
  Tensor counts = at::zeros(r.shape, r.options());
  auto* cells = counts.mutable_data_ptr<std::int64_t>();
  if (r.attrs.has("classes")) {
    const Tensor predicted = r[0].contiguous();
    const Tensor target = r[1].contiguous();
    cpu::confusion_of_ids(predicted.const_data_ptr<std::int64_t>(),
                          target.const_data_ptr<std::int64_t>(), target.numel(),
                          {r.attrs.integer("classes"), r.attrs.integers("void")}, cells);
    return counts;
  }
  return with_real_type(r[0], [&]<typename T>(T) {
    const Scored<T> in(r[0], r[1], r.attrs);
    cpu::confusion_of_scores(in.view(), in.ids(), in.labels, cells);
    return counts;
  });
}

// From scores, a target and a mask. Only runtime/rewrite.h builds it.
Tensor masked_hits(const Run& r) {
  return with_real_type(r[0], [&]<typename T>(T) {
    const Scored<T> in(r[0], r[1], r.attrs);
    const Tensor mask = r[2].contiguous();
    const std::int64_t hits = cpu::masked_hits(in.view(), in.ids(), mask.const_data_ptr<bool>());
    return at::empty({1}, at::kLong).fill_(hits).to(r.options());
  });
}

// Copies of what is not dense, and half precision widened.
std::int64_t scores_scratch(const Chunk& chunk) {
  const Node& node = chunk.node;
  const bool widens =
      std::ranges::any_of(node.inputs, [](const Value& x) { return size_of(x->spec.dtype) < 4; });
  // The GPU also takes the void ids, and cells for its checks.
  const std::int64_t ids = node.attrs.has("void") ? 8 * std::ssize(node.attrs.reals("void")) : 0;
  return ids + chunk.layout_bytes() +
         (widens ? 2 * (chunk.inputs_bytes() + chunk.output_bytes()) : 0);
}

constexpr Cost kOnScores = {.scratch = scores_scratch, .layout = Cost::Layout::like_inputs};

const Registration kOps = {
    {.name = "cross_entropy",
     .shape = loss_shape,
     .batch = loss_batch,
     .gradient =
         [](Backward& b) { return b.kernel("cross_entropy_grad", {0, 1, Backward::kOutput}); },
     .run = by_device<cross_entropy, on_gpu::cross_entropy>,
     .cost = kOnScores},
    {.name = "cross_entropy_grad",
     .run = by_device<cross_entropy_grad, on_gpu::cross_entropy_grad>,
     .cost = kOnScores},
    // The target, once it is known to have the input's shape.
    {.name = "matching_target",
     .compose =
         [](Call& c) {
           c.name = "the loss";
           c.expect_shape(1, "target", c[0].shape);
           return c.inputs[1];
         }},
    {.name = "pixel_weights",
     .shape =
         [](Call& c) {
           expect_indices(c, 0, "target");
           return Spec{c[0].shape, c[1].dtype};
         },
     .batch = [](const Node& node) { return across_other_axes(node, {}); },
     .run = by_device<pixel_weights, on_gpu::pixel_weights>,
     .cost = kOnScores,
     .differentiable = false},
    {.name = "masked_hits",
     .shape = [](Call& c) { return Spec{{1}, c.attrs.dtype()}; },
     .batch = [](const Node&) { return Splits{{.inputs = {0, 0, 0}}}; },
     .run = by_device<masked_hits, on_gpu::masked_hits>,
     .cost = kOnScores,
     .differentiable = false},
    {.name = "confusion",
     .shape = confusion_shape,
     .batch = confusion_batch,
     .run = by_device<confusion, on_gpu::confusion>,
     .cost = kOnScores},
};

}  // namespace
}  // namespace lt
