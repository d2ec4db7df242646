#pragma once

#include <cstdint>
#include <optional>

#include "data/geometry.h"
#include "data/raster.h"

namespace lt::data {

// Writes height x width x kChannels values from 0 to 1. The filter is a triangle that widens as the
// image shrinks: bilinear interpolation with antialiasing, as Pillow has it.
void resample(const Image& image, const Geometry& geometry, float* out);

// Writes height x width ids, by nearest neighbour. A reflection mirrors the labels with the pixels.
// Other padding shows nothing real, and gets `void_id`; lacking one, it gets 0 (zeros) or the
// label at the edge (border).
void resample(const PackedMask& mask, const Geometry& geometry, std::optional<std::int64_t> void_id,
              std::int64_t* out);

}  // namespace lt::data
