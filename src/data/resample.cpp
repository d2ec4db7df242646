#include "data/resample.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

namespace lt::data {
namespace {

// Four lanes, which every CPU that R runs on has.
constexpr int kLanes = 4;
using Floats = float __attribute__((vector_size(16)));
using Ints = std::int32_t __attribute__((vector_size(16)));
constexpr Floats kLaneIndex = {0, 1, 2, 3};

// Ordered by how little of the file is left in the pixel.
enum class Origin : std::uint8_t { file, border, zeros };

struct Source {
  double x;
  double y;
  Origin origin;
};

// Brings `position` within 0 to `length`.
Origin fold(double& position, double length, PadMode mode) {
  if (position >= 0 && position <= length) return Origin::file;
  if (mode == PadMode::reflection) {
    position = std::abs(position);
    if (position > 2 * length) position = std::fmod(position, 2 * length);
    if (position > length) position = 2 * length - position;
    return Origin::file;
  }
  position = std::clamp(position, 0.0, length);
  return mode == PadMode::border ? Origin::border : Origin::zeros;
}

// Follows output pixels to their place in the file, for images and masks alike.
class Tracer {
 public:
  Tracer(const Geometry& geometry, Size file)
      : geometry_(geometry), file_(file), row_(geometry.output.width) {
    const double half_width = geometry.window.width / 2;
    const double half_height = geometry.window.height / 2;
    const double step_x = 2.0 / geometry.output.width;
    const double step_y = 2.0 / geometry.output.height;
    map_ = Homography::scale_and_shift(half_width, half_height, half_width, half_height) *
           geometry.warp *
           Homography::scale_and_shift(step_x, step_y, step_x / 2 - 1, step_y / 2 - 1);
  }

  const std::vector<Source>& row(int v) {
    const Homography map = map_;
    const Window window = geometry_.window;
    double u = 0;
    for (Source& source : row_) {
      auto [x, y] = project(map, u++, v);
      const Origin in_window = std::max(fold(x, window.width, geometry_.outside_window),
                                        fold(y, window.height, geometry_.outside_window));
      x += window.left;
      y += window.top;
      const Origin in_file = std::max(fold(x, file_.width, geometry_.outside_file),
                                      fold(y, file_.height, geometry_.outside_file));
      source = {x, y, std::max(in_window, in_file)};
    }
    return row_;
  }

  // How many of the file's pixels an output pixel spans along x and y, at the output's centre.
  [[nodiscard]] std::array<double, 2> footprint() const {
    const double u = geometry_.output.width / 2.0;
    const double v = geometry_.output.height / 2.0;
    const auto here = project(map_, u, v);
    const auto right = project(map_, u + 1, v);
    const auto below = project(map_, u, v + 1);
    return {std::hypot(right[0] - here[0], below[0] - here[0]),
            std::hypot(right[1] - here[1], below[1] - here[1])};
  }

 private:
  static std::array<double, 2> project(const Homography& map, double u, double v) {
    const auto& m = map.m;
    // A strong warp can put a corner past the horizon.
    const double scale = 1 / std::max(m[6] * u + (m[7] * v + m[8]), 1e-3);
    return {(m[0] * u + (m[1] * v + m[2])) * scale, (m[3] * u + (m[4] * v + m[5])) * scale};
  }

  Geometry geometry_;
  Size file_;
  Homography map_;
  std::vector<Source> row_;
};

// The filter along one axis. Every pixel takes the same number of taps, which keeps the loops
// predictable. At an edge they slide inwards, where the extra ones weigh nothing.
struct Filter {
  Filter(double footprint, int length)
      : radius(static_cast<float>(std::clamp(footprint, 1.0, static_cast<double>(length)))),
        slope(1 / radius),
        taps(std::min(static_cast<int>(std::ceil(2 * radius)), length)),
        last_start(length - taps) {}

  [[nodiscard]] int start(double position) const {
    return std::clamp(static_cast<int>(position - radius + 0.5), 0, last_start);
  }

  // The weights of four taps, the first of which lies `distance` from the centre.
  [[nodiscard]] Floats weights(float distance) const {
    const Ints magnitude = std::bit_cast<Ints>((distance + kLaneIndex) * slope) & 0x7fffffff;
    const Floats weight = 1 - std::bit_cast<Floats>(magnitude);
    return keep(weight, weight > 0);
  }

  static Floats keep(Floats values, Ints where) {
    return std::bit_cast<Floats>(std::bit_cast<Ints>(values) & where);
  }

  float radius;
  float slope;
  int taps;
  int last_start;
};

// Each channel of four neighbouring pixels.
struct Colours {
  Floats red{};
  Floats green{};
  Floats blue{};

  void add(const Colours& other, Floats weights) {
    red += other.red * weights;
    green += other.green * weights;
    blue += other.blue * weights;
  }
};

Colours load(const std::uint8_t* pixels) {
  Ints packed;
  std::memcpy(&packed, pixels, sizeof packed);
  const auto channel = [&](int c) {
    const int shift = 8 * (std::endian::native == std::endian::little ? c : 3 - c);
    return __builtin_convertvector((packed >> shift) & 0xff, Floats);
  };
  return {channel(0), channel(1), channel(2)};
}

Colours load(const std::uint16_t* pixels) {
  const auto channel = [&](int c) {
    const Ints values = {pixels[c], pixels[4 + c], pixels[8 + c], pixels[12 + c]};
    return __builtin_convertvector(values, Floats);
  };
  return {channel(0), channel(1), channel(2)};
}

// The sum of each argument's lanes.
Floats sums(Floats a, Floats b, Floats c, Floats d) {
  const Floats ab =
      __builtin_shufflevector(a, b, 0, 4, 1, 5) + __builtin_shufflevector(a, b, 2, 6, 3, 7);
  const Floats cd =
      __builtin_shufflevector(c, d, 0, 4, 1, 5) + __builtin_shufflevector(c, d, 2, 6, 3, 7);
  return __builtin_shufflevector(ab, cd, 0, 1, 4, 5) + __builtin_shufflevector(ab, cd, 2, 3, 6, 7);
}

// The filtered colour around `source`, from 0 to 1, in the first three lanes.
template <typename T>
Floats filtered(const Rgbx<T>& image, const Filter& across, const Filter& down,
                const Source& source) {
  const int left = across.start(source.x);
  const int top = down.start(source.y);
  const auto left_distance = static_cast<float>(left + 0.5 - source.x);
  const auto top_distance = static_cast<float>(top + 0.5 - source.y);
  Colours total;
  Floats total_weight{};
  for (int j = 0; j < down.taps; j += kLanes) {
    const Floats row_weights = down.weights(top_distance + static_cast<float>(j));
    const int rows = std::min(kLanes, down.taps - j);
    for (int i = 0; i < across.taps; i += kLanes) {
      const Floats column_weights =
          Filter::keep(across.weights(left_distance + static_cast<float>(i)),
                       kLaneIndex < static_cast<float>(across.taps - i));
#pragma GCC unroll 4
      for (int k = 0; k < kLanes; ++k) {
        if (k == rows) break;
        const Floats weights = column_weights * row_weights[k];
        total.add(load(image.at(top + j + k, left + i)), weights);
        total_weight += weights;
      }
    }
  }
  const Floats colour = sums(total.red, total.green, total.blue,
                             total_weight * static_cast<float>(std::numeric_limits<T>::max()));
  return colour / colour[3];
}

template <typename T>
void resample_colours(const Rgbx<T>& image, const Geometry& geometry, float* out) {
  Tracer tracer(geometry, image.size());
  const auto [footprint_x, footprint_y] = tracer.footprint();
  const Filter across(footprint_x, image.size().width);
  const Filter down(footprint_y, image.size().height);
  for (int v = 0; v < geometry.output.height; ++v) {
    for (const Source& source : tracer.row(v)) {
      const Floats colour =
          source.origin == Origin::zeros ? Floats{} : filtered(image, across, down, source);
      for (int c = 0; c < kChannels; ++c) *out++ = colour[c];
    }
  }
}

}  // namespace

void resample(const Image& image, const Geometry& geometry, float* out) {
  std::visit([&](const auto& raster) { resample_colours(raster, geometry, out); }, image);
}

void resample(const Mask& mask, const Geometry& geometry, std::optional<std::int64_t> void_id,
              std::int64_t* out) {
  // Halving a size puts every centre on the line between two pixels. Rounding must not choose.
  constexpr double kTieBreak = 1e-7;
  const Size size = mask.size();
  Tracer tracer(geometry, size);
  for (int v = 0; v < geometry.output.height; ++v) {
    for (const Source& source : tracer.row(v)) {
      if (source.origin == Origin::zeros || (source.origin == Origin::border && void_id)) {
        *out++ = void_id.value_or(0);
      } else {
        *out++ = *mask.at(std::min(static_cast<int>(source.y + kTieBreak), size.height - 1),
                          std::min(static_cast<int>(source.x + kTieBreak), size.width - 1));
      }
    }
  }
}

}  // namespace lt::data
