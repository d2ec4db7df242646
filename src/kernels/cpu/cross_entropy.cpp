#include "kernels/cpu/cross_entropy.h"

#include <array>
#include <numbers>

#include "kernels/cpu/score_blocks.h"

namespace lt::cpu {
namespace {

// log(x) for a finite x of at least 1, or NaN, in a form that vectorises.
float log_of(float x) {
  constexpr std::int32_t kRootOfHalf = 0x3f3504f3;
  const auto bits = std::bit_cast<std::int32_t>(x) & 0x7fffffff;
  const std::int32_t exponent = (bits - kRootOfHalf) >> 23;
  const auto mantissa = std::bit_cast<float>(bits - (exponent << 23));
  // log(m) is 2 atanh(s), and s is at most 0.172.
  const float s = (mantissa - 1) / (mantissa + 1);
  const float z = s * s;
  const float series = 2 + z * (2.0F / 3 + z * (2.0F / 5 + z * (2.0F / 7 + z * (2.0F / 9))));
  return choose(std::isnan(x), x,
                s * series + static_cast<float>(exponent) * std::numbers::ln2_v<float>);
}

double log_of(double x) { return std::log(x); }

// The softmax of a block is exp(score - top) / total.
template <typename T>
struct Softmax {
  alignas(64) std::array<T, ScoreBlocks<T>::kMost> top;
  alignas(64) std::array<T, ScoreBlocks<T>::kMost> total;

  // Calls keeper(c)(i, term) with each term of the totals.
  template <typename Keeper>
  void find(const typename ScoreBlocks<const T>::Block& block, std::int64_t classes,
            Keeper keeper) {
    const std::int64_t size = block.size;
    std::copy_n(block.row(0), size, top.begin());
    std::fill_n(total.begin(), size, T{0});
    for (std::int64_t c = 1; c < classes; ++c) {
      const T* row = block.row(c);
#pragma omp simd
      for (std::int64_t i = 0; i < size; ++i) top[i] = choose(row[i] > top[i], row[i], top[i]);
    }
    for (std::int64_t c = 0; c < classes; ++c) {
      const T* row = block.row(c);
      block.fetch_next(c);
      const auto keep = keeper(c);
#pragma omp simd
      for (std::int64_t i = 0; i < size; ++i) {
        const T term = exp_of_negative(row[i] - top[i]);
        total[i] += term;
        keep(i, term);
      }
    }
  }
};

}  // namespace

template <typename T>
void cross_entropy(const Scores<const T>& scores, const std::int64_t* target,
                   const LabelSet& labels, T* loss) {
  over_blocks(scores, [&](ScoreBlocks<const T>& blocks, std::int64_t begin, std::int64_t end) {
    Softmax<T> softmax{};
    for (std::int64_t b = begin; b < end; ++b) {
      const auto block = blocks.read(b);
      softmax.find(block, scores.classes, [](std::int64_t) { return [](std::int64_t, T) {}; });
#pragma omp simd
      for (std::int64_t i = 0; i < block.size; ++i) softmax.total[i] = log_of(softmax.total[i]);
      for (std::int64_t i = 0; i < block.size; ++i) {
        const std::int64_t label = target[block.first + i];
        loss[block.first + i] =
            labels.scored(label) ? softmax.total[i] + (softmax.top[i] - block.row(label)[i]) : T{0};
      }
    }
  });
}

template <typename T>
void cross_entropy_grad(const Scores<const T>& scores, const std::int64_t* target,
                        const LabelSet& labels, const T* loss_grad, T* grad) {
  over_blocks(scores, [&](ScoreBlocks<const T>& blocks, std::int64_t begin, std::int64_t end) {
    ScoreBlocks<T> outputs(
        {grad, scores.samples, scores.classes, scores.pixels, scores.classes_last});
    Softmax<T> softmax{};
    for (std::int64_t b = begin; b < end; ++b) {
      const auto out = outputs.at(b);
      const std::int64_t size = out.size;
      const T* upstream = loss_grad + out.first;
      softmax.find(blocks.read(b), scores.classes, [&](std::int64_t c) {
        out.fetch_next(c);
        return [row = out.row(c)](std::int64_t i, T term) { row[i] = term; };
      });
#pragma omp simd
      for (std::int64_t i = 0; i < size; ++i) softmax.total[i] = upstream[i] / softmax.total[i];
      for (std::int64_t c = 0; c < scores.classes; ++c) {
        T* row = out.row(c);
#pragma omp simd
        for (std::int64_t i = 0; i < size; ++i) row[i] *= softmax.total[i];
      }
      for (std::int64_t i = 0; i < size; ++i) {
        const std::int64_t label = target[out.first + i];
        if (labels.scored(label)) {
          out.row(label)[i] -= upstream[i];
        } else {
          for (std::int64_t c = 0; c < scores.classes; ++c) out.row(c)[i] = 0;
        }
      }
      outputs.write(out);
    }
  });
}

template void cross_entropy(const Scores<const float>&, const std::int64_t*, const LabelSet&,
                            float*);
template void cross_entropy(const Scores<const double>&, const std::int64_t*, const LabelSet&,
                            double*);
template void cross_entropy_grad(const Scores<const float>&, const std::int64_t*, const LabelSet&,
                                 const float*, float*);
template void cross_entropy_grad(const Scores<const double>&, const std::int64_t*, const LabelSet&,
                                 const double*, double*);

}  // namespace lt::cpu
