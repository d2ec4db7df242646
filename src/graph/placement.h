#pragma once

#include "graph/op.h"

// Which device a node is on.
namespace lt {

// `x` on `device`. A gradient flows back.
Value moved(const Value& x, Device device);

// The device on which the inputs meet. Those that are loose, or have no axes, are moved to the GPU
// if another is there. Any other mixture is refused.
Device bring_together(Call& c);

// The setting "device", or else the CPU.
Device device_setting(const Call& c);

}  // namespace lt
