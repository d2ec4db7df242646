#pragma once

#include "kernels/labels.h"

// Both functions add to `counts`, a table of (classes + 1) x (classes + 1) with a row for each
// true class and a column for each predicted one. Void pixels are left out. The last column counts
// predictions of a void id outside the classes, and the very last cell the pixels, void or not,
// that have a NaN score.
namespace lt::cpu {

// The prediction is the first class with the highest score.
template <typename T>
void confusion_of_scores(const Scores<const T>& scores, const std::int64_t* target,
                         const LabelSet& labels, std::int64_t* counts);

void confusion_of_ids(const std::int64_t* predicted, const std::int64_t* target,
                      std::int64_t pixels, const LabelSet& labels, std::int64_t* counts);

}  // namespace lt::cpu
