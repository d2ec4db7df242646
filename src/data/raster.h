#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <variant>

#include "base/memory.h"

namespace lt::data {

struct Size {
  int height = 0;
  int width = 0;

  [[nodiscard]] std::size_t pixels() const {
    return static_cast<std::size_t>(height) * static_cast<std::size_t>(width);
  }
  bool operator==(const Size&) const = default;
};

// The most that is decoded or produced at once.
inline constexpr std::int64_t kMaxSide = std::int64_t{1} << 16U;
inline constexpr std::int64_t kMaxPixels = std::int64_t{1} << 28U;

// Rows of pixels, each of `Samples` values. They start uninitialised, so a file whose header
// promises more than it holds touches no more memory than it fills. The memory is the package's
// own, since fresh pages from malloc for every file cost a fifth of the loader's time.
template <typename T, std::size_t Samples>
class Raster {
 public:
  // So many zero pixels follow the last one, so that a vector load may start at any pixel.
  static constexpr std::size_t kSlack = 4;

  explicit Raster(Size size)
      : size_(size),
        values_(static_cast<T*>(allocate_raster((size.pixels() + kSlack) * Samples * sizeof(T)))) {
    std::fill_n(row(size.height), kSlack * Samples, T{});
  }

  [[nodiscard]] Size size() const { return size_; }
  [[nodiscard]] std::size_t bytes() const { return size_.pixels() * Samples * sizeof(T); }
  [[nodiscard]] T* row(int y) { return values_.get() + offset(y, 0); }
  [[nodiscard]] const T* row(int y) const { return at(y, 0); }
  [[nodiscard]] T* at(int y, int x) { return values_.get() + offset(y, x); }
  [[nodiscard]] const T* at(int y, int x) const { return values_.get() + offset(y, x); }

 private:
  [[nodiscard]] std::size_t offset(int y, int x) const {
    return (Size{y, size_.width}.pixels() + static_cast<std::size_t>(x)) * Samples;
  }

  struct Free {
    void operator()(T* values) const { free_raster(values); }
  };

  Size size_;
  std::unique_ptr<T, Free> values_;
};

inline constexpr int kChannels = 3;

// Red, green, blue and one unused sample, which makes a pixel a power of two in size.
template <typename T>
using Rgbx = Raster<T, 4>;
using Image = std::variant<Rgbx<std::uint8_t>, Rgbx<std::uint16_t>>;
using Mask = Raster<std::int32_t, 1>;
// A mask in the narrowest type that holds its ids.
using PackedMask = std::variant<Raster<std::uint8_t, 1>, Mask>;

inline Size size_of(const Image& image) {
  return std::visit([](const auto& raster) { return raster.size(); }, image);
}

}  // namespace lt::data
