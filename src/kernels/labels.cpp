#include "kernels/labels.h"

#include <algorithm>

#include "base/error.h"

namespace lt {

LabelSet::LabelSet(std::int64_t classes, std::vector<std::int64_t> void_ids)
    : scored_(classes, 1), void_ids_(std::move(void_ids)) {
  for (const std::int64_t id : void_ids_) {
    if (is_class(id)) scored_[id] = 0;
  }
}

void LabelSet::expect_void(std::int64_t id, const char* what) const {
  if (std::ranges::count(void_ids_, id) != 0) return;
  fail(ErrorKind::value,
       "`{}` holds the id {}, but the classes are 0 to {}. If it marks pixels to leave out, pass "
       "`void = {}`.",
       what, id, classes() - 1, id);
}

}  // namespace lt
