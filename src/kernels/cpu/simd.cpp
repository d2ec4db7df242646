#include "kernels/cpu/simd.h"

#include <cstdlib>
#include <string_view>

namespace lt::cpu {
namespace {

Isa detect() {
#ifdef __x86_64__
  // NOLINTNEXTLINE(concurrency-mt-unsafe): R sets variables only between computations.
  const char* setting = std::getenv("LAZYTORCH_ISA");
  const std::string_view limit = setting != nullptr ? setting : "";
  if (limit == "baseline" || !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) {
    return Isa::baseline;
  }
  const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                    __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return wide && limit != "avx2" ? Isa::avx512 : Isa::avx2;
#else
  return Isa::baseline;
#endif
}

}  // namespace

Isa best_isa() {
  static const Isa isa = detect();
  return isa;
}

}  // namespace lt::cpu
