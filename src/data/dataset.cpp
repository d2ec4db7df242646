#include "data/dataset.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <span>

#include "base/error.h"
#include "data/decode.h"

namespace lt::data {
namespace {

std::int32_t largest(std::span<const std::int32_t> values) {
  std::int32_t result = 0;
  for (const std::int32_t value : values) result = value > result ? value : result;
  return result;
}

PackedMask packed(Mask mask) {
  const std::span values(mask.row(0), mask.size().pixels());
  std::uint32_t bits = 0;
  for (const std::int32_t value : values) bits |= static_cast<std::uint32_t>(value);
  if (bits > UINT8_MAX) return mask;
  Raster<std::uint8_t, 1> narrow(mask.size());
  std::ranges::copy(values, narrow.row(0));
  return narrow;
}

std::string advice(const std::set<std::int32_t>& strays, const Labels& labels) {
  const std::int32_t value = *strays.begin();
  if (strays.size() == 1 && value == labels.classes) {
    return "Ids count from 0. If yours count from 1, put an unused name first in the codes; "
           "otherwise a name is missing from them.";
  }
  if (labels.classes == 2 && value == 255) {
    return "If 255 marks the second class, save the masks with 1 in its place. If it marks pixels "
           "to leave out, give `void = 255` with the codes.";
  }
  return fmt::format(
      "Give the codes a name for each value from 0 up or, if {0} marks pixels to leave out, give "
      "`void = {0}` with the codes.",
      *strays.rbegin());
}

}  // namespace

Mask read_checked_mask(const std::string& path, const Labels& labels) {
  Mask mask = read_mask(path);
  const std::span values(mask.row(0), mask.size().pixels());
  if (labels.classes == 0 || largest(values) < labels.classes) return mask;
  std::set<std::int32_t> strays;
  std::int32_t previous = 0;
  for (const std::int32_t value : values) {
    if (value < labels.classes || value == previous) continue;
    previous = value;
    if (std::ranges::find(labels.void_ids, value) == labels.void_ids.end()) strays.insert(value);
  }
  if (strays.empty()) return mask;
  constexpr std::size_t kListed = 8;
  std::vector listed(strays.begin(), strays.end());
  listed.resize(std::min(kListed, listed.size()));
  fail(ErrorKind::value, "The mask '{}' holds the value{} {}{}, but the codes name 0 to {}.\n{}",
       path, strays.size() > 1 ? "s" : "", fmt::join(listed, ", "),
       strays.size() > kListed ? ", ..." : "", labels.classes - 1, advice(strays, labels));
}

Sample read_sample(const Item& item, const Labels& labels) {
  Image pixels = read_image(item.image);
  Mask ids = read_checked_mask(item.mask, labels);
  const Size image = size_of(pixels);
  const Size mask = ids.size();
  if (image != mask) {
    const bool turned = image == Size{mask.width, mask.height};
    fail(ErrorKind::shape,
         "The mask '{}' is {} x {} (height x width), but its image '{}' is {} x {}.\n{}", item.mask,
         mask.height, mask.width, item.image, image.height, image.width,
         turned ? "Photos are turned upright by their EXIF tag; save the mask upright too."
                : "A mask needs one value for each pixel of its image.");
  }
  return {std::move(pixels), packed(std::move(ids))};
}

}  // namespace lt::data
