#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

#include "data/raster.h"

namespace lt::data {

struct FileCloser {
  void operator()(std::FILE* stream) const { static_cast<void>(std::fclose(stream)); }
};
using Stream = std::unique_ptr<std::FILE, FileCloser>;

// An open image or mask, whose errors carry its name.
class ImageFile {
 public:
  // `role` is "image" or "mask", and must outlive this object.
  ImageFile(std::string path, std::string_view role);

  [[nodiscard]] std::FILE* stream() const { return stream_.get(); }
  // The first bytes, which tell the format. The stream is left at its start.
  [[nodiscard]] std::string signature() const;
  // Refuses a size beyond the limits. Decoders call it before they allocate.
  [[nodiscard]] Size checked_size(std::int64_t height, std::int64_t width) const;
  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  std::string path_;
  std::string_view role_;
  Stream stream_;
};

}  // namespace lt::data
