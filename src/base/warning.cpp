#include "base/warning.h"

#include <algorithm>
#include <utility>

namespace lt {
namespace {

std::vector<std::string> waiting;

}  // namespace

void warn(std::string message) {
  if (std::ranges::count(waiting, message) == 0) waiting.push_back(std::move(message));
}

std::vector<std::string> take_warnings() { return std::exchange(waiting, {}); }

}  // namespace lt
