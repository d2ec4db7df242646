#pragma once

#include <cstdint>
#include <vector>

namespace lt {

// The class ids of a task, and which ids are void. A void id may lie outside the classes.
class LabelSet {
 public:
  LabelSet(std::int64_t classes, std::vector<std::int64_t> void_ids);

  [[nodiscard]] std::int64_t classes() const { return static_cast<std::int64_t>(scored_.size()); }

  [[nodiscard]] const std::vector<std::int64_t>& void_ids() const { return void_ids_; }

  // Whether a pixel with this label is scored. Throws if it is neither a class nor void.
  [[nodiscard]] bool scored(std::int64_t label) const {
    if (is_class(label)) return scored_[label] != 0;
    expect_void(label, "target");
    return false;
  }

  [[nodiscard]] bool is_class(std::int64_t id) const { return id >= 0 && id < classes(); }
  [[gnu::noinline]] void expect_void(std::int64_t id, const char* what) const;

 private:
  std::vector<std::uint8_t> scored_;
  std::vector<std::int64_t> void_ids_;
};

// Class scores, laid out as samples x classes x pixels, or with the classes last.
template <typename T>
struct Scores {
  T* data;
  std::int64_t samples, classes, pixels;
  bool classes_last;
};

}  // namespace lt
