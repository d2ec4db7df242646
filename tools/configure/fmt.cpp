#include <fmt/format.h>

extern "C" void probe() { static_cast<void>(fmt::format("{}", 1)); }
