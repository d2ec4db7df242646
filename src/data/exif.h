#pragma once

#include <cstdint>
#include <span>

#include "data/raster.h"

namespace lt::data {

// The orientation, 1 to 8, in the payload of a JPEG APP1 segment; 0 if it states none.
int exif_orientation(std::span<const std::uint8_t> segment);

// The picture as a viewer shows it.
Rgbx<std::uint8_t> turn_upright(Rgbx<std::uint8_t> stored, int orientation);

}  // namespace lt::data
