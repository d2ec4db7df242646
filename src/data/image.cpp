#include "data/image.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <type_traits>
#include <utility>

#include "base/error.h"

namespace lt::data {
namespace {

// An empty picture in the place of `like`.
Picture remade(const Picture& like, SampleType type, int channels) {
  Layout layout = like.layout();
  layout.type = type;
  layout.channels = channels;
  // The resampler is fastest on pixels of four bytes.
  layout.bands = type == SampleType::uint8 ? 4 : channels;
  layout.full = type == SampleType::uint8 ? 255 : 1;
  layout.alpha = false;
  layout.palette.clear();
  layout.no_data.reset();
  return {layout, like.top(), like.size().height};
}

// Calls `f` with the place of each pixel, counted row by row, and a pointer to its samples.
template <typename F>
void for_each_pixel(const Picture& picture, F f) {
  with_sample_type(picture.layout().type, [&]<typename T>(T /*zero*/) {
    const std::size_t pixels = picture.size().pixels();
    const std::size_t bands = picture.layout().bands;
    const T* samples = picture.row<T>(0);
    for (std::size_t i = 0; i < pixels; ++i, samples += bands) f(i, samples);
  });
}

// An index past the palette is black, as viewers show it.
Picture expanded(const Picture& picture) {
  const auto& palette = picture.layout().palette;
  Picture image = remade(picture, SampleType::uint8, 3);
  auto* out = image.row<std::uint8_t>(0);
  for_each_pixel(picture, [&](std::size_t i, const auto* samples) {
    const auto index = static_cast<std::size_t>(*samples);
    std::ranges::copy(index < palette.size() ? palette[index] : Colour{}, out + 4 * i);
    out[4 * i + 3] = 0;
  });
  return image;
}

Picture as_four_bytes(const Picture& picture) {
  Picture image = remade(picture, SampleType::uint8, 3);
  const std::size_t bands = picture.layout().bands;
  const std::size_t step = picture.layout().channels / 3;
  const auto* from = picture.row<std::uint8_t>(0);
  auto* to = image.row<std::uint8_t>(0);
  for (std::size_t i = image.size().pixels(); i > 0; --i, from += bands, to += 4) {
    std::ranges::copy(std::array<std::uint8_t, 4>{from[0], from[step], from[2 * step], 0}, to);
  }
  return image;
}

// Finds the missing samples of a pixel. Where the no-data value could be a real one, as 0 in one
// channel of a dark pixel is, it counts only if every channel holds it.
class Gaps {
 public:
  Gaps(const Layout& layout, std::optional<double> no_data)
      : channels_(layout.channels),
        value_(no_data.value_or(std::numeric_limits<double>::quiet_NaN())),
        whole_pixel_(value_ == 0 || layout.type == SampleType::uint8 ||
                     layout.type == SampleType::uint16) {
    if (layout.type == SampleType::float32) value_ = static_cast<float>(value_);
  }

  template <typename T>
  bool operator()(const T* samples, int channel) const {
    if (!std::isfinite(samples[channel])) return true;
    const auto marked = [&](T sample) { return static_cast<double>(sample) == value_; };
    return marked(samples[channel]) &&
           (!whole_pixel_ || std::all_of(samples, samples + channels_, marked));
  }

  [[nodiscard]] bool in(const Picture& picture) const {
    if (std::isnan(value_) && picture.layout().type != SampleType::float32) return false;
    bool found = false;
    for_each_pixel(picture, [&](std::size_t /*i*/, const auto* samples) {
      for (int c = 0; c < channels_ && !found; ++c) found = (*this)(samples, c);
    });
    return found;
  }

 private:
  int channels_;
  double value_;
  bool whole_pixel_;
};

Picture as_floats(const Picture& picture, int channels, const Gaps& gaps) {
  const int own = picture.layout().channels;
  const double full = picture.layout().full;
  Picture image = remade(picture, SampleType::float32, channels);
  auto* out = image.row<float>(0);
  for_each_pixel(picture, [&](std::size_t /*i*/, const auto* samples) {
    const auto value = [&](int c) {
      return gaps(samples, c) ? std::numeric_limits<double>::quiet_NaN() : samples[c] / full;
    };
    if (own > channels) {
      // ITU-R BT.601's weights, as Pillow has them.
      *out++ = static_cast<float>(0.299 * value(0) + 0.587 * value(1) + 0.114 * value(2));
      return;
    }
    for (int c = 0; c < channels; ++c) *out++ = static_cast<float>(value(own == 1 ? 0 : c));
  });
  return image;
}

}  // namespace

int channels_of(const Layout& layout) { return layout.palette.empty() ? layout.channels : 3; }

Picture as_image(Picture picture, const ImageSettings& settings, const std::string& name) {
  if (!picture.layout().palette.empty()) picture = expanded(picture);
  Layout& layout = picture.layout();
  layout.full = settings.full.value_or(layout.full);
  const int wanted = settings.channels > 0 ? settings.channels : layout.channels;
  if (layout.alpha && wanted == layout.channels + 1) layout.channels = wanted;
  if (layout.channels != wanted && layout.channels * wanted != 3) {
    fail(ErrorKind::shape, "The image '{}' has {} channel{}, but the data set has {}.", name,
         layout.channels, layout.channels == 1 ? "" : "s", wanted);
  }
  const Gaps gaps(layout, settings.no_data ? settings.no_data : layout.no_data);
  if (gaps.in(picture)) return as_floats(picture, wanted, gaps);
  if (wanted == 3 && layout.type == SampleType::uint8 && layout.full == 255 && layout.bands != 4) {
    return as_four_bytes(picture);
  }
  if (layout.channels != wanted) return as_floats(picture, wanted, gaps);
  return picture;
}

bool is_missing(const Picture& image, std::size_t pixel) {
  const Layout& layout = image.layout();
  if (layout.type != SampleType::float32) return false;
  const std::span samples(image.row<float>(0) + pixel * layout.bands, layout.channels);
  return std::ranges::all_of(samples, [](float sample) { return std::isnan(sample); });
}

void copy_scaled(Picture picture, float* out) {
  if (!picture.layout().palette.empty()) picture = expanded(picture);
  const int channels = picture.layout().channels;
  const double full = picture.layout().full;
  for_each_pixel(picture, [&](std::size_t /*i*/, const auto* samples) {
    for (int c = 0; c < channels; ++c) *out++ = static_cast<float>(samples[c] / full);
  });
}

}  // namespace lt::data
