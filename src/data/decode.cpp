#include "data/decode.h"

#include <fmt/format.h>

#include <array>
#include <string_view>

#include "data/image_file.h"
#include "data/jpeg_codec.h"
#include "data/png_codec.h"

namespace lt::data {
namespace {

using namespace std::string_view_literals;

struct Format {
  std::string_view name;
  std::size_t offset;
  std::string_view signature;
  Image (*decode_image)(const ImageFile&) = nullptr;
  Mask (*decode_mask)(const ImageFile&) = nullptr;
};

Mask refuse_jpeg_mask(const ImageFile& file) {
  file.refuse("it is a JPEG file, whose compression changes class ids. Save masks as PNG");
}

// Formats with no decoder are listed so that the error can name them.
constexpr std::array kFormats = {
    Format{"PNG", 0, "\x89PNG", decode_png_image, decode_png_mask},
    Format{"JPEG", 0, "\xff\xd8\xff", decode_jpeg_image, refuse_jpeg_mask},
    Format{"TIFF", 0, "II*\0"sv},
    Format{"TIFF", 0, "MM\0*"sv},
    Format{"BigTIFF", 0, "II+\0"sv},
    Format{"GIF", 0, "GIF8"},
    Format{"BMP", 0, "BM"},
    Format{"WebP", 8, "WEBP"},
    Format{"HEIF or AVIF", 4, "ftyp"},
    Format{"JPEG 2000", 4, "jP  "},
};

const Format& format_of(const ImageFile& file) {
  const std::string start = file.signature();
  for (const Format& format : kFormats) {
    if (start.size() < format.offset ||
        !std::string_view(start).substr(format.offset).starts_with(format.signature)) {
      continue;
    }
    if (format.decode_image != nullptr) return format;
    file.refuse(fmt::format("it is a {} file, and only PNG and JPEG are read. Convert it to PNG",
                            format.name));
  }
  file.refuse("its content is neither PNG nor JPEG");
}

}  // namespace

Image read_image(const std::string& path) {
  const ImageFile file(path, "image");
  return format_of(file).decode_image(file);
}

Mask read_mask(const std::string& path) {
  const ImageFile file(path, "mask");
  return format_of(file).decode_mask(file);
}

}  // namespace lt::data
