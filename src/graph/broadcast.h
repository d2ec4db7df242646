#pragma once

#include "graph/op.h"

// PyTorch's rules for broadcasting and for the type of a result.
namespace lt {

// The shape that all the inputs broadcast to.
Shape broadcast_shape(const Call& c);

// A plain number, as a tensor with no axes. As an operand it gives way to a tensor's type.
Value number(double value);
bool is_number(const Node& node);

// The type in which these operands meet: PyTorch's result_type(), except that a whole number too
// large for an integer tensor widens the result, where PyTorch would wrap it.
DType result_type(const Values& operands);

// In mixed precision, convolutions and matrix products of float32 are done in bfloat16. The mode
// holds for the nodes built from now on. Returns the former one.
bool set_mixed_precision(bool mixed);
DType product_type(DType a, DType b);

Value cast(const Value& x, DType dtype);
void cast_all(Values& values, DType dtype);

// The batch rule of an operation that works element by element on broadcast inputs.
Splits elementwise(const Node& node);

// Undoes broadcasting and promotion on a gradient.
Value sum_to(Value grad, const Spec& spec);

}  // namespace lt
