#include "data/png_codec.h"

#include <png.h>

#include <array>
#include <bit>
#include <csetjmp>
#include <functional>
#include <new>

#include "base/error.h"

namespace lt::data {
namespace {

class PngReader {
 public:
  explicit PngReader(const ImageFile& file) : file_(file) {
    state_.png = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, on_warning);
    state_.info = png_create_info_struct(state_.png);
    if (state_.info == nullptr) throw std::bad_alloc();
    checked([&] {
      png_set_read_fn(state_.png, file.stream(), on_read);
      // Our own limits have the better message.
      png_set_user_limits(state_.png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      // Text and profiles are not needed, and may inflate to any size.
      png_set_keep_unknown_chunks(state_.png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_read_info(state_.png, state_.info);
    });
    size_ = file.checked_size(png_get_image_height(state_.png, state_.info),
                              png_get_image_width(state_.png, state_.info));
  }

  [[nodiscard]] bool has_16_bits() const { return png_get_bit_depth(state_.png, state_.info) > 8; }
  [[nodiscard]] bool has_rgb_samples() const {
    return (png_get_color_type(state_.png, state_.info) & ~PNG_COLOR_MASK_ALPHA) ==
           PNG_COLOR_TYPE_RGB;
  }

  template <typename T>
  Rgbx<T> read_colours() {
    return read<T, 4>([](png_structp png) {
      png_set_expand(png);
      png_set_gray_to_rgb(png);
      png_set_filler(png, 0, PNG_FILLER_AFTER);
    });
  }

  // Grey levels or palette indices, not scaled.
  template <typename T>
  Raster<T, 1> read_values() {
    return read<T, 1>([](png_structp png) {
      png_set_packing(png);
      png_set_strip_alpha(png);
    });
  }

 private:
  struct State {
    State() = default;
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State() { png_destroy_read_struct(&png, &info, nullptr); }

    png_structp png = nullptr;
    png_infop info = nullptr;
  };

  template <typename T, std::size_t Samples>
  Raster<T, Samples> read(void (*set_transforms)(png_structp)) {
    Raster<T, Samples> raster(size_);
    checked([&] {
      set_transforms(state_.png);
      if constexpr (std::endian::native == std::endian::little) png_set_swap(state_.png);
      const int passes = png_set_interlace_handling(state_.png);
      png_read_update_info(state_.png, state_.info);
      if (png_get_rowbytes(state_.png, state_.info) != sizeof(T) * Samples * size_.width) {
        png_error(state_.png, "unexpected layout of samples");
      }
      for (int pass = 0; pass < passes; ++pass) {
        for (int y = 0; y < size_.height; ++y) {
          png_read_row(state_.png, reinterpret_cast<png_bytep>(raster.row(y)), nullptr);
        }
      }
      png_read_end(state_.png, nullptr);
    });
    return raster;
  }

  // libpng reports errors by a jump to here, so `step` must own nothing that has a destructor.
  // It is not a template argument, because inlining it would expose its variables to the jump.
  void checked(const std::function<void()>& step) {
    // NOLINTNEXTLINE(cert-err52-cpp,modernize-avoid-setjmp-longjmp)
    if (setjmp(png_jmpbuf(state_.png)) != 0) {
      file_.refuse(fmt::format("the PNG data is corrupt ({})", message_.data()));
    }
    step();
  }

  static void on_error(png_structp png, png_const_charp message) {
    auto& copy = static_cast<PngReader*>(png_get_error_ptr(png))->message_;
    *fmt::format_to_n(copy.data(), copy.size() - 1, "{}", message).out = '\0';
    png_longjmp(png, 1);
  }
  static void on_warning(png_structp /*png*/, png_const_charp /*message*/) {}
  static void on_read(png_structp png, png_bytep to, std::size_t bytes) {
    if (std::fread(to, 1, bytes, static_cast<std::FILE*>(png_get_io_ptr(png))) != bytes) {
      png_error(png, "the file is truncated");
    }
  }

  const ImageFile& file_;
  std::array<char, 200> message_{};
  State state_;
  Size size_;
};

// Many tools save grey as RGB. With three equal samples, the meaning is still plain.
template <typename T, std::size_t Samples>
Mask to_mask(const Raster<T, Samples>& raster, const ImageFile& file) {
  Mask mask(raster.size());
  const T* from = raster.row(0);
  std::int32_t* to = mask.row(0);
  const std::size_t pixels = mask.size().pixels();
  for (std::size_t i = 0; i < pixels; ++i, from += Samples) {
    if constexpr (Samples > 1) {
      if (from[0] != from[1] || from[0] != from[2]) {
        file.refuse(
            fmt::format("it holds colours, such as RGB ({}, {}, {}), and not class ids. "
                        "Save it as a grey or palette PNG whose values are the ids",
                        from[0], from[1], from[2]));
      }
    }
    to[i] = from[0];
  }
  return mask;
}

template <typename T>
Mask read_ids(PngReader& reader, const ImageFile& file) {
  return reader.has_rgb_samples() ? to_mask(reader.read_colours<T>(), file)
                                  : to_mask(reader.read_values<T>(), file);
}

}  // namespace

Image decode_png_image(const ImageFile& file) {
  PngReader reader(file);
  if (reader.has_16_bits()) return reader.read_colours<std::uint16_t>();
  return reader.read_colours<std::uint8_t>();
}

Mask decode_png_mask(const ImageFile& file) {
  PngReader reader(file);
  return reader.has_16_bits() ? read_ids<std::uint16_t>(reader, file)
                              : read_ids<std::uint8_t>(reader, file);
}

void write_png(const std::string& path, Size size, std::span<const std::uint8_t> samples) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = size.width;
  image.height = size.height;
  image.format = samples.size() == size.pixels() ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB;
  image.flags = PNG_IMAGE_FLAG_FAST;
  if (png_image_write_to_file(&image, path.c_str(), 0, samples.data(), 0, nullptr) == 0) {
    fail(ErrorKind::file, "Can't write '{}': {}.", path, static_cast<const char*>(image.message));
  }
}

}  // namespace lt::data
