#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/raster.h"

namespace lt::data {

// The values that masks may hold.
struct Labels {
  std::int64_t classes = 0;  // 0 where no codes were given: then any value passes
  std::vector<std::int64_t> void_ids;
  std::optional<std::int64_t> padding_id;

  bool operator==(const Labels&) const = default;
};

struct Item {
  std::string image;
  std::string mask;
};

struct Sample {
  Image image;
  PackedMask mask;
};

// Looks at every pixel, so that a stray value is found whether or not resampling lands on it.
Mask read_checked_mask(const std::string& path, const Labels& labels);

Sample read_sample(const Item& item, const Labels& labels);

}  // namespace lt::data
