#include <span>

static_assert(std::span<int>().empty());

extern "C" void probe() {}
