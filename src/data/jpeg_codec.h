#pragma once

#include "data/image_file.h"
#include "data/raster.h"

namespace lt::data {

// Applies the EXIF orientation. Damage that libjpeg would paint over is an error.
Image decode_jpeg_image(const ImageFile& file);

}  // namespace lt::data
