#include <variant>

__global__ void kernel() {}

int runtime_version() {
  int version = 0;
  cudaRuntimeGetVersion(&version);
  return version;
}
