#include "kernels/cpu/int8_isa.h"

#include <cstdlib>
#include <string_view>

#include "kernels/cpu/simd.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace lt::cpu {
namespace {

struct Extensions {
  bool vnni = false, vbmi = false;
};

Extensions detect() {
#ifdef __x86_64__
  // NOLINTNEXTLINE(concurrency-mt-unsafe): R sets variables only between computations.
  const char* setting = std::getenv("LAZYTORCH_ISA");
  const std::string_view limit = setting != nullptr ? setting : "";
  if (limit == "avx2" || limit == "avx512" || best_isa() == Isa::baseline) return {};
  if (best_isa() == Isa::avx512) {
    return {static_cast<bool>(__builtin_cpu_supports("avx512vnni")),
            static_cast<bool>(__builtin_cpu_supports("avx512vbmi"))};
  }
  // Not every compiler has a name for AVX-VNNI in __builtin_cpu_supports().
  unsigned a = 0, b = 0, c = 0, d = 0;
  return {.vnni = __get_cpuid_count(7, 1, &a, &b, &c, &d) != 0 && (a & bit_AVXVNNI) != 0};
#else
  return {};
#endif
}

const Extensions& extensions() {
  static const Extensions found = detect();
  return found;
}

}  // namespace

bool has_vnni() { return extensions().vnni; }

bool has_vbmi() { return extensions().vbmi; }

}  // namespace lt::cpu
