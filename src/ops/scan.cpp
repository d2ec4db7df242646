// Operations that work along one axis and keep the shape.
#include <ATen/ops/_log_softmax_backward_data.h>
#include <ATen/ops/_softmax_backward_data.h>

#include "ops/rules.h"
#include "ops/run.h"

namespace lt {
namespace {

Spec same(Call& c) {
  c.dim();
  return c[0];
}

Spec floating(Call& c) {
  c.dim();
  return like_floating_input(c);
}

Spec accumulated(Call& c) {
  c.dim();
  return {c[0].shape, is_floating(c[0].dtype) ? c[0].dtype : DType::int64};
}

Op scan(std::string_view name, Spec (*shape)(Call&), Tensor (*run)(const Run&),
        Value (*gradient)(Backward&) = nullptr) {
  return {
      .name = name, .shape = shape, .batch = across_all_but_dim, .gradient = gradient, .run = run};
}

const Registration kOps = {
    scan("cumsum", accumulated, [](const Run& r) { return r[0].cumsum(r.dim()); }),
    scan("cumprod", accumulated, [](const Run& r) { return r[0].cumprod(r.dim()); }),
    scan("cummax", same, [](const Run& r) { return std::get<0>(r[0].cummax(r.dim())); }),
    scan("cummin", same, [](const Run& r) { return std::get<0>(r[0].cummin(r.dim())); }),
    scan(
        "argsort", [](Call& c) { return Spec{same(c).shape, DType::int64}; },
        [](const Run& r) { return r[0].argsort(true, r.dim(), r.attrs.flag("descending")); }),
    scan(
        "softmax", floating, [](const Run& r) { return r[0].softmax(r.dim()); },
        [](Backward& b) { return b.kernel("softmax_grad", {Backward::kOutput}); }),
    {.name = "softmax_grad",
     .run =
         [](const Run& r) {
           return at::_softmax_backward_data(r[0], r[1], r.dim(), r[1].scalar_type());
         }},
    scan(
        "log_softmax", floating, [](const Run& r) { return r[0].log_softmax(r.dim()); },
        [](Backward& b) { return b.kernel("log_softmax_grad", {Backward::kOutput}); }),
    {.name = "log_softmax_grad",
     .run =
         [](const Run& r) {
           return at::_log_softmax_backward_data(r[0], r[1], r.dim(), r[1].scalar_type());
         }},
};

}  // namespace
}  // namespace lt
