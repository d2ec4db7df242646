#pragma once

#include <optional>
#include <string>

#include "data/decode.h"
#include "data/picture.h"

// Taking a picture for an image: something that can be resampled and given to a model.
namespace lt::data {

struct ImageSettings {
  int channels = 0;  // 0 for as many as the picture has
  Pages pages;
  // Each in place of what the file says.
  std::optional<double> no_data;
  std::optional<double> full;

  bool operator==(const ImageSettings&) const = default;
};

// Those of a picture with its palette expanded and its alpha dropped.
int channels_of(const Layout& layout);

// The picture with the channels that `settings` asks for and no palette. If any sample is missing,
// the samples become floats and those are NaN.
Picture as_image(Picture picture, const ImageSettings& settings, const std::string& name);

// Whether no channel of a pixel of an image is there. Pixels are counted row by row.
bool is_missing(const Picture& image, std::size_t pixel);

// Writes height x width x channels_of() values, scaled by the bit depth and otherwise as stored.
void copy_scaled(Picture picture, float* out);

}  // namespace lt::data
