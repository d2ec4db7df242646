#include "kernels/ctc_targets.h"

#include <algorithm>
#include <numeric>

namespace lt::ctc {

void describe_target(const Targets& targets, int frames, std::span<const double> labels, int* row) {
  const auto length = static_cast<int>(labels.size());
  int* padded = row + Targets::kHeader;
  int* order = padded + targets.part();
  int* starts = order + targets.part();
  int* classes = starts + targets.part();
  std::fill_n(row, targets.row_size(), targets.blank);
  std::ranges::transform(labels, padded + 1, [](double label) { return static_cast<int>(label); });
  std::iota(order, order + length, 1);
  std::stable_sort(order, order + length, [&](int a, int b) { return padded[a] < padded[b]; });
  int groups = 0;
  for (int i = 0; i < length; ++i) {
    if (i > 0 && padded[order[i]] == classes[groups - 1]) continue;
    classes[groups] = padded[order[i]];
    starts[groups++] = i;
  }
  starts[groups] = length;
  row[0] = frames;
  row[1] = length;
  row[2] = groups;
}

std::int64_t frames_needed(std::span<const double> labels) {
  std::int64_t frames = std::ssize(labels);
  for (std::size_t i = 1; i < labels.size(); ++i) frames += labels[i] == labels[i - 1] ? 1 : 0;
  return frames;
}

}  // namespace lt::ctc
