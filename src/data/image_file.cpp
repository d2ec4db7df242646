#include "data/image_file.h"

#include <sys/stat.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "base/error.h"

namespace lt::data {

ImageFile::ImageFile(std::string path, std::string_view role)
    : path_(std::move(path)), role_(role) {
  struct stat status{};
  if (stat(path_.c_str(), &status) != 0) {
    refuse(errno == ENOENT ? "it does not exist" : std::generic_category().message(errno));
  }
  if (S_ISDIR(status.st_mode)) refuse("it is a folder");
  // Opening a pipe would wait for a writer for ever.
  if (!S_ISREG(status.st_mode)) refuse("it is not an ordinary file");
  if (status.st_size == 0) refuse("it is empty");
  stream_.reset(std::fopen(path_.c_str(), "rbe"));
  if (!stream_) refuse(std::generic_category().message(errno));
}

std::string ImageFile::signature() const {
  std::string bytes(16, '\0');
  const std::size_t count = std::fread(bytes.data(), 1, bytes.size(), stream());
  if (std::ferror(stream()) != 0 || std::fseek(stream(), 0, SEEK_SET) != 0) {
    refuse(std::generic_category().message(errno));
  }
  bytes.resize(count);
  return bytes;
}

Size ImageFile::checked_size(std::int64_t height, std::int64_t width) const {
  if (height > kMaxSide || width > kMaxSide || height * width > kMaxPixels) {
    refuse(
        fmt::format("it has {} x {} pixels, and the limits are {} a side and {} in all. "
                    "Cut it into tiles",
                    height, width, kMaxSide, kMaxPixels));
  }
  return {static_cast<int>(height), static_cast<int>(width)};
}

void ImageFile::refuse(std::string_view cause) const {
  fail(ErrorKind::file, "Can't read the {} '{}': {}.", role_, path_, cause);
}

}  // namespace lt::data
