#include "kernels/cpu/quantize.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include "kernels/cpu/int8_isa.h"
#include "kernels/cpu/simd.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace lt::cpu {
namespace {

constexpr std::int64_t kGrain = 65536;

template <typename From, typename To, typename Convert>
void convert_all(const Codings& codings, std::int64_t count, const From* x, To* out,
                 Convert convert) {
  const bool common = codings.scales == nullptr;
  in_parallel(count, kGrain, [&](std::int64_t begin, std::int64_t end) {
    const From* from = x;
    To* to = out;
    const Codings own = codings;
    while (begin < end) {
      if (!common && own.run == 1) {
        const std::int64_t first = begin - begin % own.channels;
        const std::int64_t stop = std::min(end, first + own.channels);
#pragma omp simd
        for (std::int64_t i = begin; i < stop; ++i) {
          to[i] = convert(own.of_channel(i - first), from[i]);
        }
        begin = stop;
        continue;
      }
      const std::int64_t stop = common ? end : std::min(end, (begin / own.run + 1) * own.run);
      const Coding coding = own.of_element(begin);
#pragma omp simd
      for (std::int64_t i = begin; i < stop; ++i) to[i] = convert(coding, from[i]);
      begin = stop;
    }
  });
}

#ifdef __x86_64__
// These two return how many bytes they have done, which is all the whole vectors.
[[gnu::target("avx512f,avx512bw,avx512vbmi")]] std::int64_t permute_bytes(const std::uint8_t* table,
                                                                          std::int64_t count,
                                                                          const std::uint8_t* x,
                                                                          std::uint8_t* out) {
  const __m512i a = _mm512_loadu_si512(table);
  const __m512i b = _mm512_loadu_si512(table + 64);
  const __m512i c = _mm512_loadu_si512(table + 128);
  const __m512i d = _mm512_loadu_si512(table + 192);
  std::int64_t i = 0;
  for (; i + 64 <= count; i += 64) {
    const __m512i bytes = _mm512_loadu_si512(x + i);
    const __m512i low = _mm512_permutex2var_epi8(a, bytes, b);
    const __m512i high = _mm512_permutex2var_epi8(c, bytes, d);
    _mm512_storeu_si512(out + i, _mm512_mask_blend_epi8(_mm512_movepi8_mask(bytes), low, high));
  }
  return i;
}

// A shuffle looks up 16 entries, and gives 0 for a negative index. As an index counts down by 16,
// it meets the rows of its half of the table up to its own, so each holds only its difference from
// the one before.
[[gnu::target("avx2")]] std::int64_t shuffle_bytes(const std::uint8_t* table, std::int64_t count,
                                                   const std::uint8_t* x, std::uint8_t* out) {
  alignas(32) std::array<std::array<std::uint8_t, 32>, 16> rows{};
  for (int row = 0; row < 16; ++row) {
    for (int j = 0; j < 32; ++j) {
      const int at = 16 * row + j % 16;
      rows[row][j] = table[at] ^ (row % 8 == 0 ? 0 : table[at - 16]);
    }
  }
  const auto* vectors = reinterpret_cast<const __m256i*>(rows.data());
  std::int64_t i = 0;
  for (; i + 32 <= count; i += 32) {
    const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(x + i));
    __m256i index = _mm256_and_si256(bytes, _mm256_set1_epi8(127));
    __m256i low = _mm256_setzero_si256();
    __m256i high = low;
#pragma GCC unroll 8
    for (int row = 0; row < 8; ++row) {
      low = _mm256_xor_si256(low, _mm256_shuffle_epi8(vectors[row], index));
      high = _mm256_xor_si256(high, _mm256_shuffle_epi8(vectors[row + 8], index));
      index = _mm256_sub_epi8(index, _mm256_set1_epi8(16));
    }
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out + i), _mm256_blendv_epi8(low, high, bytes));
  }
  return i;
}
#endif

}  // namespace

void quantize(const Codings& codings, std::int64_t count, const float* x, std::uint8_t* out) {
  convert_all(codings, count, x, out, [](Coding coding, float v) { return coding.encoded(v); });
}

void dequantize(const Codings& codings, std::int64_t count, const std::uint8_t* x, float* out) {
  convert_all(codings, count, x, out,
              [](Coding coding, std::uint8_t q) { return coding.decoded(q); });
}

void look_up(const ByteTable& table, std::int64_t count, const std::uint8_t* x, std::uint8_t* out) {
  constexpr std::int64_t kLine = 64;
  at::parallel_for(
      0, (count + kLine - 1) / kLine, 4096, [&](std::int64_t first, std::int64_t last) {
        std::int64_t i = first * kLine;
        const std::int64_t end = std::min(last * kLine, count);
#ifdef __x86_64__
        if (best_isa() != Isa::baseline) {
          i += (has_vbmi() ? permute_bytes : shuffle_bytes)(table.data(), end - i, x + i, out + i);
        }
#endif
        for (; i < end; ++i) out[i] = table[x[i]];
      });
}

void count_in_bins(std::int64_t count, const float* x, std::int64_t* counts) {
  constexpr std::int64_t kBins = std::int64_t{1} << kBinBits;
  // Neighbours often share a bin, and would wait for each other at one counter.
  constexpr std::int64_t kCopies = 4;
  std::mutex merging;
  at::parallel_for(0, count, kGrain, [&](std::int64_t begin, std::int64_t end) {
    std::vector<std::int64_t> own(kBins * kCopies);
    for (std::int64_t i = begin; i < end; ++i) {
      ++own[(std::bit_cast<std::uint32_t>(x[i]) >> (32 - kBinBits)) * kCopies + i % kCopies];
    }
    const std::scoped_lock lock(merging);
    for (std::int64_t i = 0; i < kBins * kCopies; ++i) counts[i / kCopies] += own[i];
  });
}

}  // namespace lt::cpu
