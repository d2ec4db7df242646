#include <ATen/Parallel.h>

// The result is a std::string, so this also fails to load if LibTorch has another string ABI.
extern "C" void probe() { at::get_parallel_info(); }
