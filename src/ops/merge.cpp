#include "ops/merge.h"

namespace lt {
namespace {

// Through the distance between the two means, which loses no precision far from zero.
void merge_moments(const at::Tensor& total, const at::Tensor& part) {
  auto a = total.accessor<double, 2>();
  const auto b = part.accessor<double, 2>();
  for (std::int64_t c = 0; c < total.size(1); ++c) {
    a[kCount][c] += b[kCount][c];
    const double share = b[kCount][c] / a[kCount][c];
    const double gap = b[kMean][c] - a[kMean][c];
    a[kMean][c] += share * gap;
    a[kVariance][c] = (1 - share) * (a[kVariance][c] + share * gap * gap) + share * b[kVariance][c];
  }
}

}  // namespace

void merge_into(at::Tensor& total, const at::Tensor& part, Merge merge) {
  switch (merge) {
    case Merge::sum:
      total.add_(part);
      break;
    case Merge::product:
      total.mul_(part);
      break;
    case Merge::max:
      total = total.maximum(part);
      break;
    case Merge::min:
      total = total.minimum(part);
      break;
    case Merge::logsumexp:
      total = total.logaddexp(part);
      break;
    case Merge::moments:
      merge_moments(total, part);
      break;
  }
}

}  // namespace lt
