#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace lt {

using Shape = std::vector<std::int64_t>;

// The length of a boolean selection before its mask has been evaluated.
inline constexpr std::int64_t kRagged = -1;

// The product of the known lengths. Throws if it would overflow a count of bytes.
std::int64_t count_of(const Shape& shape);

// Such as "[8, 3, ?]".
std::string text_of(const Shape& shape);

}  // namespace lt
