#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "data/decode.h"
#include "data/picture.h"

// Taking a picture for a mask: from what it stores to class ids.
namespace lt::data {

// From a stored value, or a colour as 0xRRGGBB, to an id.
using IdTable = std::map<std::int32_t, std::int32_t>;

// What masks may hold, and what it means.
struct Labels {
  std::int32_t classes = 0;  // 0 where no codes were given: then any value passes
  IdTable class_ids;         // empty where the values are the ids
  IdTable void_ids;
  bool by_colour = false;
  std::optional<std::int32_t> padding_id;
  Pages pages;

  // The id of a pixel that has no label, or whose image has no data there.
  [[nodiscard]] std::int32_t unlabelled_id() const { return padding_id.value_or(-1); }
  bool operator==(const Labels&) const = default;
};

// What was done to a mask without being asked for.
struct MaskNotes {
  bool binary = false;      // 0 and 255 were taken for 0 and 1
  bool unlabelled = false;  // some pixels got unlabelled_id()

  void operator|=(const MaskNotes& other) {
    binary = binary || other.binary;
    unlabelled = unlabelled || other.unlabelled;
  }
};

// Looks at every pixel, so that a stray value is found whether or not resampling lands on it.
Mask as_mask(const Picture& picture, const Labels& labels, const std::string& name,
             MaskNotes& notes);

}  // namespace lt::data
