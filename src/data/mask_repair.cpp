#include "data/mask_repair.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <optional>

namespace lt::data {
namespace {

// JPEG rings by about this much beside a hard edge, at the qualities in use.
constexpr std::int64_t kRinging = 48;
// Originals that lie closer than this are mixed up even in flat areas.
constexpr std::int64_t kLeastGap = 24;
// How far the blur of an edge reaches, in pixels.
constexpr int kReach = 2;
constexpr std::int32_t kUnsure = -1;

struct Originals {
  const std::vector<std::int32_t>& values;
  bool colours;

  // Between colours, that of the channel that differs most.
  [[nodiscard]] std::int64_t distance(std::int32_t a, std::int32_t b) const {
    if (!colours) return std::abs(std::int64_t{a} - b);
    const auto along = [&](int unit) { return std::abs(a / unit % 256 - b / unit % 256); };
    return std::max({along(1), along(1 << 8U), along(1 << 16U)});
  }

  [[nodiscard]] std::int64_t least_gap() const {
    std::int64_t gap = std::numeric_limits<std::int32_t>::max();
    for (std::size_t i = 0; i < values.size(); ++i) {
      for (std::size_t j = 0; j < i; ++j) gap = std::min(gap, distance(values[i], values[j]));
    }
    return gap;
  }

  [[nodiscard]] std::int32_t near(std::int32_t value, std::int64_t tolerance) const {
    const auto found = std::ranges::find_if(
        values, [&](std::int32_t original) { return distance(value, original) <= tolerance; });
    return found == values.end() ? kUnsure : static_cast<std::int32_t>(found - values.begin());
  }
};

// An unsure pixel is a blend of what surrounds it, and not some third class that the blend is like.
std::optional<std::int32_t> from_neighbours(const Mask& sure, int y, int x, std::int32_t value,
                                            const Originals& originals) {
  const auto [height, width] = sure.size();
  std::optional<std::int32_t> best;
  for (int v = std::max(y - kReach, 0); v <= std::min(y + kReach, height - 1); ++v) {
    for (int u = std::max(x - kReach, 0); u <= std::min(x + kReach, width - 1); ++u) {
      if (sure.at(v, u) == kUnsure) continue;
      const std::int32_t original = originals.values[sure.at(v, u)];
      if (!best || originals.distance(value, original) < originals.distance(value, *best)) {
        best = original;
      }
    }
  }
  return best;
}

}  // namespace

bool repair(Mask& stored, const std::vector<std::int32_t>& originals, bool colours) {
  const Originals known{originals, colours};
  const std::int64_t gap = known.least_gap();
  if (gap < kLeastGap) return false;
  const std::int64_t tolerance = std::min(kRinging, gap * 2 / 5);
  Mask sure(stored.size());
  std::ranges::transform(stored.values(), sure.values().begin(),
                         [&](std::int32_t value) { return known.near(value, tolerance); });
  if (3 * std::ranges::count(sure.values(), kUnsure) > std::ssize(sure.values())) return false;
  Mask repaired(stored.size());
  for (int y = 0; y < stored.size().height; ++y) {
    for (int x = 0; x < stored.size().width; ++x) {
      const auto original = sure.at(y, x) == kUnsure
                                ? from_neighbours(sure, y, x, stored.at(y, x), known)
                                : originals[sure.at(y, x)];
      if (!original) return false;
      repaired.at(y, x) = *original;
    }
  }
  stored = std::move(repaired);
  return true;
}

}  // namespace lt::data
