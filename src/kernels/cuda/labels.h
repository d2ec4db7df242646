#pragma once

#include <array>

#include "kernels/cuda/thread.h"

namespace lt::cuda {

// LabelSet as a kernel sees it. A kernel cannot throw, so it leaves a bad id in a cell for the host
// to find. Such a cell starts as 0, which is always a class.
struct Labels {
  // The first void ids travel with the arguments, which saves a copy.
  static constexpr int kNear = 4;

  std::int64_t classes;
  std::int64_t void_count;
  std::array<std::int64_t, kNear> near;
  const std::int64_t* all;  // null if `near` has them all

  [[nodiscard]] LT_DEVICE bool is_class(std::int64_t id) const { return id >= 0 && id < classes; }

  [[nodiscard]] LT_DEVICE bool is_void(std::int64_t id) const {
    bool found = false;
    LT_UNROLL
    for (int i = 0; i < kNear; ++i) found |= i < void_count && near[i] == id;
    for (std::int64_t i = kNear; i < void_count; ++i) found |= all[i] == id;
    return found;
  }

  // `bad` may be null, where another kernel has seen the same ids.
  LT_DEVICE bool scored(std::int64_t id, std::int64_t* bad) const {
    if (is_void(id)) return false;
    if (!is_class(id) && bad != nullptr) *bad = id;
    return is_class(id);
  }
};

}  // namespace lt::cuda
