#include "data/mask.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <set>
#include <vector>

#include "base/error.h"
#include "data/mask_repair.h"
#include "data/mask_values.h"

namespace lt::data {
namespace {

using Values = std::set<std::int32_t>;

constexpr std::int32_t kWhite = 255;

std::optional<std::int32_t> declared_id(std::int32_t value, const Labels& labels) {
  for (const IdTable* table : {&labels.class_ids, &labels.void_ids}) {
    if (const auto found = table->find(value); found != table->end()) return found->second;
  }
  const bool is_id = labels.class_ids.empty() && value >= 0 && value < labels.classes;
  return is_id ? std::optional(value) : std::nullopt;
}

// Whether black and white would plainly be the two classes.
bool may_be_binary(const Labels& labels, const Layout& layout, std::int32_t white) {
  return labels.class_ids.empty() && !labels.void_ids.contains(white) && layout.no_data != white &&
         (labels.classes == 2 || (labels.classes == 0 && layout.lossy));
}

// Programs that shrink files turn grey levels into a palette, in any order, or into one bit. Gives
// the level of each index if it is the levels that the labels describe.
std::vector<std::int32_t> grey_levels(const Layout& layout, const Labels& labels) {
  std::vector<std::int32_t> levels;
  for (const Colour& colour : layout.palette) {
    if (colour[0] != colour[1] || colour[0] != colour[2]) return {};
    levels.push_back(colour[0]);
  }
  const bool one_bit = levels.empty() && layout.type == SampleType::uint8 && layout.full == 1;
  if (one_bit && !declared_id(1, labels) && labels.classes > 0) levels = {0, kWhite};
  const Values shown(levels.begin(), levels.end());
  // A grey for each class is a palette to look at, even if its white is also a void value.
  const bool for_show = std::ssize(shown) == labels.classes && labels.void_ids.contains(kWhite);
  constexpr std::int32_t kTooDarkToSee = 32;
  const bool described = std::ranges::all_of(shown, [&](std::int32_t level) {
    if (labels.classes == 0) return level < kTooDarkToSee;
    return declared_id(level, labels) || (level == kWhite && may_be_binary(labels, layout, level));
  });
  const bool all_black = shown == Values{0};
  return described && !for_show && !all_black ? levels : std::vector<std::int32_t>{};
}

Mask read_stored(const Picture& picture, const Labels& labels, const std::string& name) {
  if (labels.by_colour) return stored_colours(picture, name);
  Mask stored = stored_values(picture, name);
  if (const auto levels = grey_levels(picture.layout(), labels); !levels.empty()) {
    for (std::int32_t& value : stored.values()) {
      if (value < std::ssize(levels)) value = levels[value];
    }
  }
  return stored;
}

std::string advice(const Values& found, const Values& strays, const Labels& labels) {
  if (labels.by_colour) return "Add a class for each with `colors =`.";
  const std::int32_t first = *strays.begin();
  const std::int32_t last = *strays.rbegin();
  const std::string leave_out =
      fmt::format("If {0} marks pixels to leave out, give `void = {0}`.", first < 0 ? first : last);
  if (!labels.class_ids.empty()) return "Add a class for each to `values`. " + leave_out;
  if (first == labels.classes && last == first && !found.contains(0)) {
    return fmt::format("Ids count from 0. If yours count from 1, give `values = 1:{}`. {}", last,
                       leave_out);
  }
  if (std::ssize(found) == labels.classes) {
    return fmt::format("If those are the classes, in order, give `values = c({})`. {}",
                       listed(found, false), leave_out);
  }
  return leave_out + " Otherwise add to the codes, or give the value of each with `values =`.";
}

[[noreturn]] void refuse_strays(const Values& found, const Values& strays, const Labels& labels,
                                const std::string& name) {
  const char* what = labels.by_colour ? "colour" : "value";
  fail(ErrorKind::value, "The mask '{}' holds the {}{} {}, and no class has the {}{} {}.\n{}", name,
       what, found.size() > 1 ? "s" : "", listed(found, labels.by_colour), what,
       strays.size() > 1 ? "s" : "", listed(strays, labels.by_colour),
       advice(found, strays, labels));
}

[[noreturn]] void refuse_damaged(const Values& found, const Labels& labels,
                                 const std::string& name) {
  fail(ErrorKind::value,
       "The mask '{}' has lossy (JPEG) compression, and its classes can't be told apart. It holds "
       "{}.\nGive what each class was saved as with `values =` or `colors =`. Those must lie far "
       "apart, as 0, 128 and 255 do; if they don't, save the masks again as PNG.",
       name, listed(found, labels.by_colour));
}

// Gives whether the mask was repaired.
bool undo_damage(Mask& stored, const Values& found, const Labels& labels, const Layout& layout) {
  std::vector<std::int32_t> originals;
  if (may_be_binary(labels, layout, kWhite)) {
    // Black alone is exactly 0 even as JPEG, so these would be small ids.
    if (*found.rbegin() > 0 && *found.rbegin() < kWhite / 2) return false;
    originals = {0, kWhite};
  } else {
    if (labels.class_ids.empty()) return false;
    std::ranges::copy(std::views::keys(labels.class_ids), std::back_inserter(originals));
    std::ranges::copy(std::views::keys(labels.void_ids), std::back_inserter(originals));
  }
  return repair(stored, originals, labels.by_colour);
}

// Values just short of white are the trace of compression or blurring in a file's past.
bool looks_damaged(const Values& found, const Labels& labels) {
  constexpr std::int32_t kNearWhite = 224;
  const auto near_white = found.lower_bound(kNearWhite);
  return !labels.by_colour && labels.classes == 2 && *found.begin() >= 0 &&
         near_white != found.end() && *near_white < kWhite && !declared_id(*near_white, labels) &&
         *found.rbegin() <= kWhite;
}

}  // namespace

Mask as_mask(const Picture& picture, const Labels& labels, const std::string& name,
             MaskNotes& notes) {
  const Layout& layout = picture.layout();
  Mask mask = read_stored(picture, labels, name);
  Values found = distinct(mask);
  if (layout.lossy || looks_damaged(found, labels)) {
    if (undo_damage(mask, found, labels, layout)) {
      found = distinct(mask);
    } else if (layout.lossy) {
      refuse_damaged(found, labels, name);
    }
  }

  const std::int32_t white = *found.rbegin();
  const bool binary = (white == kWhite || white == UINT16_MAX) &&
                      may_be_binary(labels, layout, white) && !found.contains(1);
  IdTable changes;
  Values strays;
  for (const std::int32_t value : found) {
    std::optional<std::int32_t> id = binary && value == white ? 1 : declared_id(value, labels);
    if (!id && (value == kNoValue || (labels.classes > 0 && layout.no_data == value))) {
      id = labels.unlabelled_id();
      notes.unlabelled = true;
    }
    if (!id && labels.classes > 0) strays.insert(value);
    if (id && id != value) changes[value] = *id;
  }
  if (!strays.empty()) refuse_strays(found, strays, labels, name);
  notes.binary = notes.binary || binary;
  if (changes.empty()) return mask;

  std::int32_t previous = ~mask.at(0, 0);
  std::int32_t id = 0;
  for (std::int32_t& value : mask.values()) {
    if (value != previous) {
      previous = value;
      const auto change = changes.find(value);
      id = change == changes.end() ? value : change->second;
    }
    value = id;
  }
  return mask;
}

}  // namespace lt::data
