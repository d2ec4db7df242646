#pragma once

#include "graph/op.h"

// Shape and batch rules that several families of operations share.
namespace lt {

// The shape and type of the first input.
Spec like_input(Call& c);
// The same, with integers first made float32.
Spec like_floating_input(Call& c);

// The first input is a batch, and the others are weights.
Splits per_sample(const Node& node);

// Cuts the first `count` inputs along any axis that they share with the output, but those `busy`.
Splits across_other_axes(const Node& node, const Shape& busy, std::size_t count = 1);
// The same, for one input that is worked on along the setting "dim".
Splits across_all_but_dim(const Node& node);

// The setting "shape", which may hold no negative length.
Shape shape_setting(const Call& c);

// Counts negative axes of the setting "dims" from the end, and refuses repeats.
Shape normal_dims(Call& c);

// Casts input i to int64, and refuses it if it is floating point.
void expect_indices(Call& c, std::size_t i, std::string_view what);

// An operation that works element by element, on broadcast inputs or boolean selections.
Op pointwise(std::string_view name, Spec (*shape)(Call&), at::Tensor (*run)(const Run&),
             Value (*gradient)(Backward&) = nullptr);

inline Op costing(Cost cost, Op op) {
  op.cost = cost;
  return op;
}

// The gradient of an operation that passes its input on unchanged.
Value same_gradient(Backward& b);

}  // namespace lt
