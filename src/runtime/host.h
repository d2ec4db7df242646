#pragma once

#include "graph/node.h"

// Moving values between the graph and plain host memory.
namespace lt {

enum class Order : std::uint8_t { row_major, column_major, channels_last };

// A node with a copy of `data`, whose elements are of type `stored`, as `dtype`.
Value from_host(const void* data, const Shape& shape, DType stored, Order order, DType dtype);

// A node that owns `data`, with no copy. For the GPU, `data` is pinned, and its copy starts at
// once.
Value adopt_host(const std::shared_ptr<void>& data, const Shape& shape, DType dtype, Order order,
                 Device device);

// Writes the value of an evaluated node to `out`, as elements of type `stored`.
void to_host(const Node& node, DType stored, Order order, void* out);

// Whether the value of an evaluated node is dense, with the channels last.
bool has_channels_last(const Node& node);

// A node that holds `value`.
Value data_node(const at::Tensor& value, DType dtype);

}  // namespace lt
