#include "base/shape.h"

#include "base/error.h"

namespace lt {

std::int64_t count_of(const Shape& shape) {
  constexpr std::int64_t kMost = std::int64_t{1} << 56U;
  std::int64_t count = 1;
  for (const std::int64_t length : shape) {
    if (length == kRagged) continue;
    if (__builtin_mul_overflow(count, length, &count) || count > kMost) {
      fail(ErrorKind::memory, "A tensor of shape {} has too many elements.", text_of(shape));
    }
  }
  return count;
}

std::string text_of(const Shape& shape) {
  std::string text;
  for (const std::int64_t length : shape) {
    if (!text.empty()) text += ", ";
    text += length == kRagged ? "?" : std::to_string(length);
  }
  return "[" + text + "]";
}

}  // namespace lt
