#include "graph/attrs.h"

#include <algorithm>

#include "base/error.h"

namespace lt {

void Attrs::set(Attr item) {
  const auto found = std::ranges::find(items_, item.name, &Attr::name);
  if (found == items_.end()) {
    items_.push_back(std::move(item));
  } else {
    *found = std::move(item);
  }
}

bool Attrs::has(std::string_view name) const {
  return std::ranges::find(items_, name, &Attr::name) != items_.end();
}

const Attr& Attrs::get(std::string_view name) const {
  const auto found = std::ranges::find(items_, name, &Attr::name);
  if (found == items_.end()) fail(ErrorKind::value, "`{}` is missing.", name);
  return *found;
}

double Attrs::real(std::string_view name) const {
  const std::vector<double>& numbers = reals(name);
  if (numbers.size() != 1) fail(ErrorKind::value, "`{}` must be one number.", name);
  return numbers[0];
}

std::int64_t Attrs::integer(std::string_view name) const {
  return static_cast<std::int64_t>(real(name));
}

Shape Attrs::integers(std::string_view name) const {
  const std::vector<double>& numbers = reals(name);
  return {numbers.begin(), numbers.end()};
}

}  // namespace lt
