#pragma once

#include "graph/node.h"
#include "kernels/cpu/adamw.h"

namespace lt {

// Steps an evaluated variable by its gradient, and replaces all three nodes with their successors.
// Buffers are written in place only where nothing else can see them, so a value built before the
// step still gets the old weights.
void adamw_step(const cpu::AdamwSettings& settings, Value& weight, Value& average,
                Value& square_average);

}  // namespace lt
