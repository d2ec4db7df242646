#pragma once

#include <string>

#include "data/raster.h"

// Reading files, in the format that their content shows. All of it is thread-safe.
namespace lt::data {

// Upright and in colour, with any alpha dropped.
Image read_image(const std::string& path);

// The stored values: grey levels or palette indices.
Mask read_mask(const std::string& path);

}  // namespace lt::data
