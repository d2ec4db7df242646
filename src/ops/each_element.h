#pragma once

#include <array>
#include <functional>

#include "ops/run.h"

// Operations that are a function of a few float64 numbers, element by element.
namespace lt {

template <typename T>
using Arguments = std::array<T, 4>;

// The shape rule: the inputs broadcast, and are made float64.
Spec in_float64(Call& c);

// Runs on the host's threads, `grain` elements at a time or more. For the GPU it waits, and copies
// both ways.
Tensor each_element(const Run& r, std::int64_t grain,
                    const std::function<double(const Arguments<double>&)>& function);

// Each input may have to be written out in the result's shape.
inline constexpr Cost kEachElement = {
    .scratch = [](const Chunk& c) { return std::ssize(c.node.inputs) * c.output_bytes(); },
    .flops = [](const Node& node) { return 100 * static_cast<double>(node.spec.bytes()); }};

}  // namespace lt
