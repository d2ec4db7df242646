#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "base/random.h"
#include "data/geometry.h"
#include "data/raster.h"

namespace lt::data {

enum class ResizeMethod : std::uint8_t { crop, pad, squish };

struct Resize {
  Size size;
  ResizeMethod method = ResizeMethod::crop;
  PadMode pad_mode = PadMode::reflection;
};

// The arguments of aug_transforms(), with `mult` applied. The defaults change nothing.
struct Augmentation {
  std::optional<Size> size;
  PadMode pad_mode = PadMode::reflection;
  bool do_flip = false;
  bool flip_vert = false;
  bool batch = false;
  double max_rotate = 0;
  double min_zoom = 1;
  double max_zoom = 1;
  double max_lighting = 0;
  double max_warp = 0;
  double p_affine = 0;
  double p_lighting = 0;
  double min_scale = 1;
};

struct Transforms {
  std::optional<Resize> resize;
  Augmentation augmentation;
  std::array<double, kChannels> mean = {0, 0, 0};
  std::array<double, kChannels> deviation = {1, 1, 1};
};

// Both act on the logit of a value: the brightness is added, then the contrast multiplies.
struct Lighting {
  double brightness = 0;
  double contrast = 1;
};

// All that is done to one sample.
struct View {
  Geometry geometry;
  Lighting lighting;
};

View validation_view(const Transforms& transforms, Size file);
View training_view(const Transforms& transforms, Size file, RandomStream random);
// The whole file, neither cropped nor padded, at the scale that validation gives it.
View prediction_view(const Transforms& transforms, Size file);

// Resamples, lights and normalises, into height x width x kChannels values.
void render(const Image& image, const View& view, const Transforms& transforms, float* out);

}  // namespace lt::data
