#include "data/transforms.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "data/draws.h"
#include "data/resample.h"

namespace lt::data {
namespace {

// `x` and `y` place the window in the room that it has to move, from 0 to 1.
View resized(const Transforms& transforms, Size file, double x, double y) {
  Geometry geometry = whole(file, file);
  if (const auto& resize = transforms.resize) {
    geometry.output = resize->size;
    geometry.outside_file = resize->pad_mode;
    if (resize->method != ResizeMethod::squish) {
      const double across = static_cast<double>(file.width) / resize->size.width;
      const double down = static_cast<double>(file.height) / resize->size.height;
      const double scale =
          resize->method == ResizeMethod::crop ? std::min(across, down) : std::max(across, down);
      // Whole pixels, so that a crop at the file's own scale copies them and does not blur.
      const double width = std::max(1.0, std::round(scale * resize->size.width));
      const double height = std::max(1.0, std::round(scale * resize->size.height));
      geometry.window = {std::trunc(x * (file.width - width)),
                         std::trunc(y * (file.height - height)), width, height};
    }
  }
  geometry.output = transforms.augmentation.size.value_or(geometry.output);
  geometry.outside_window = transforms.augmentation.pad_mode;
  return {geometry, {}};
}

Homography draw_flip(const Augmentation& settings, Draws& draws) {
  if (!settings.do_flip || !draws.chance(0.5)) return {};
  if (!settings.flip_vert) return Homography::scale_and_shift(-1, 1, 0, 0);
  const double x = draws.chance(0.5) ? -1 : 1;
  const double y = draws.chance(0.5) ? -1 : 1;
  return draws.chance(0.5) ? Homography{{0, x, 0, y, 0, 0, 0, 0, 1}}
                           : Homography::scale_and_shift(x, y, 0, 0);
}

Homography draw_rotation(const Augmentation& settings, Draws& draws) {
  if (!draws.chance(settings.p_affine)) return {};
  const double angle = draws.between(-1, 1) * settings.max_rotate * std::numbers::pi / 180;
  return {{std::cos(angle), std::sin(angle), 0, -std::sin(angle), std::cos(angle), 0, 0, 0, 1}};
}

// A part of the frame, `side` times its size, anywhere in it.
Homography draw_part(double side, Draws& draws) {
  const double x = draws.between(-1, 1);
  const double y = draws.between(-1, 1);
  return Homography::scale_and_shift(side, side, (1 - side) * x, (1 - side) * y);
}

Homography draw_zoom(const Augmentation& settings, Draws& draws) {
  if (!draws.chance(settings.p_affine)) return {};
  return draw_part(1 / draws.between(settings.min_zoom, settings.max_zoom), draws);
}

// Sends each corner (u, v) to (u - u v y, v - u v x): one edge grows as the opposite one shrinks.
Homography draw_warp(const Augmentation& settings, Draws& draws) {
  const auto tilt = [&] {
    return draws.chance(settings.p_affine) ? settings.max_warp * draws.between(-1, 1) : 0.0;
  };
  double x = tilt();
  double y = tilt();
  // At 1 the frame would fold over itself.
  const double excess = std::max(1.0, (std::abs(x) + std::abs(y)) / 0.9);
  x /= excess;
  y /= excess;
  return {{1 - y * y, -x * y, x, -x * y, 1 - x * x, y, x, y, 1}};
}

Lighting draw_lighting(const Augmentation& settings, Draws& draws) {
  Lighting lighting;
  if (draws.chance(settings.p_lighting)) {
    // The logit of where mid-grey goes.
    lighting.brightness = 2 * std::atanh(settings.max_lighting * draws.between(-1, 1));
  }
  if (draws.chance(settings.p_lighting)) {
    lighting.contrast = std::pow(1 - settings.max_lighting, draws.between(-1, 1));
  }
  return lighting;
}

// Interpolates in a table, since a power for each value would cost more than decoding.
void light(std::span<float> values, const Lighting& lighting) {
  // A multiple of 255, so that 8-bit levels fall on entries.
  constexpr int kSteps = 1020;
  std::array<float, kSteps + 2> table{};
  for (int i = 1; i < kSteps; ++i) {
    const double logit = std::log(static_cast<double>(i) / (kSteps - i)) + lighting.brightness;
    table[i] = static_cast<float>(1 / (1 + std::exp(-lighting.contrast * logit)));
  }
  table[kSteps] = table[kSteps + 1] = 1;
  for (float& value : values) {
    const float position = value * kSteps;
    const int i = std::min(static_cast<int>(position), kSteps);
    value = table[i] + (position - static_cast<float>(i)) * (table[i + 1] - table[i]);
  }
}

void normalize(std::span<float> values, const Transforms& transforms) {
  std::array<float, kChannels> mean{};
  std::array<float, kChannels> scale{};
  for (int c = 0; c < kChannels; ++c) {
    mean[c] = static_cast<float>(transforms.mean[c]);
    scale[c] = static_cast<float>(1 / transforms.deviation[c]);
  }
  for (std::size_t i = 0; i < values.size(); i += kChannels) {
#pragma GCC unroll 3
    for (int c = 0; c < kChannels; ++c) values[i + c] = (values[i + c] - mean[c]) * scale[c];
  }
}

}  // namespace

View validation_view(const Transforms& transforms, Size file) {
  return resized(transforms, file, 0.5, 0.5);
}

View training_view(const Transforms& transforms, Size file, RandomStream random) {
  const Augmentation& settings = transforms.augmentation;
  Draws draws(random);
  const double x = draws.between(0, 1);
  View view = resized(transforms, file, x, draws.between(0, 1));

  Homography affine = draw_flip(settings, draws);
  affine = affine * draw_rotation(settings, draws);
  affine = affine * draw_zoom(settings, draws);
  // Coordinates run from -1 to 1 on both axes, so a turn would shear a frame that is not square.
  const double aspect = view.geometry.window.width / view.geometry.window.height;
  affine.m[1] /= aspect;
  affine.m[3] *= aspect;
  const Homography warp = draw_warp(settings, draws);
  const Homography crop = draw_part(std::sqrt(draws.between(settings.min_scale, 1)), draws);
  view.geometry.warp = warp * affine * crop;
  view.lighting = draw_lighting(settings, draws);
  return view;
}

View prediction_view(const Transforms& transforms, Size file) {
  const Geometry seen = validation_view(transforms, file).geometry;
  const double height =
      std::max(1.0, std::round(seen.output.height / seen.window.height * file.height));
  const double width =
      std::max(1.0, std::round(seen.output.width / seen.window.width * file.width));
  if (height * width > kMaxPixels) {
    fail(ErrorKind::value,
         "An image of {} x {} pixels has {} x {} at the scale of validation; the limit is {}.",
         file.height, file.width, height, width, kMaxPixels);
  }
  return {whole(file, {static_cast<int>(height), static_cast<int>(width)}), {}};
}

void render(const Image& image, const View& view, const Transforms& transforms, float* out) {
  resample(image, view.geometry, out);
  const std::span values(out, view.geometry.output.pixels() * kChannels);
  if (view.lighting.brightness != 0 || view.lighting.contrast != 1) light(values, view.lighting);
  normalize(values, transforms);
}

}  // namespace lt::data
