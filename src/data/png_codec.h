#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "data/image_file.h"
#include "data/raster.h"

namespace lt::data {

// Samples are taken as stored: gamma and colour profiles are not applied.
Image decode_png_image(const ImageFile& file);
Mask decode_png_mask(const ImageFile& file);

// `samples` holds one (grey) or three (RGB) bytes for each pixel, row by row.
void write_png(const std::string& path, Size size, std::span<const std::uint8_t> samples);

}  // namespace lt::data
