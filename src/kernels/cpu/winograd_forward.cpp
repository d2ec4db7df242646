// The forward pass, which with the weights turned round also gives the input's gradient.
#include "kernels/cpu/transpose.h"
#include "kernels/cpu/winograd.h"
#include "kernels/cpu/winograd_tiles.h"

namespace lt::cpu {
namespace {

using namespace winograd;  // NOLINT(google-build-using-namespace): this file is part of it.

constexpr std::int64_t kBlockTiles = 48;

struct Weights {
  const float* data;
  std::int64_t input_stride, tap_stride, output_stride;
};

struct Problem {
  Image<const float> x;
  Image<float> y;
  Tiling tiling;
  std::int64_t padding;
  Weights weights;
  const float* bias;
};

template <int kLanes>
class ForwardPass {
 public:
  explicit ForwardPass(const Problem& problem)
      : p_(problem), columns_(p_.y.channels), blocks_{p_.tiling.count, kBlockTiles} {}

  // Whichever of the transformed weights and the transformed images is smaller is made whole and
  // shared, and each thread makes the other piece by piece.
  void run() const {
    has_many_tiles(p_.tiling.count, p_.y.channels) ? over_tiles() : over_panels();
  }

  static std::int64_t scratch_bytes(std::int64_t tiles, std::int64_t inputs, std::int64_t outputs) {
    const std::int64_t threads = at::get_num_threads();
    const std::int64_t panels = Columns<kLanes>(outputs).panels();
    const std::int64_t weights = Matrices::bytes(inputs, kWidth, false);
    const std::int64_t products = Matrices::bytes(kBlockTiles, kWidth, false);
    if (!has_many_tiles(tiles, outputs)) {
      return Matrices::bytes(tiles, inputs, true) +
             std::min(threads, panels) * (weights + products);
    }
    return panels * weights + std::min(threads, Parts{tiles, kBlockTiles}.size()) *
                                  (Matrices::bytes(kBlockTiles, inputs, true) + products);
  }

 private:
  using Panel = typename Columns<kLanes>::Panel;
  static constexpr std::int64_t kWidth = Columns<kLanes>::kPanelWidth;

  static bool has_many_tiles(std::int64_t tiles, std::int64_t outputs) { return tiles > outputs; }

  void over_tiles() const {
    std::vector<Matrices> weights;
    weights.reserve(columns_.panels());
    for (std::int64_t i = 0; i < columns_.panels(); ++i) {
      weights.emplace_back(p_.x.channels, kWidth, false);
    }
    at::parallel_for(0, columns_.panels(), 1, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) transform_weights(columns_.panel(i), weights[i]);
    });
    at::parallel_for(0, blocks_.size(), 1, [&](std::int64_t begin, std::int64_t end) {
      const Matrices inputs(kBlockTiles, p_.x.channels, true);
      const Matrices products(kBlockTiles, kWidth, false);
      for (std::int64_t block = begin; block < end; ++block) {
        transform_tiles<Input, kLanes>(p_.x, p_.tiling, p_.padding, blocks_[block], inputs, 0);
        for (std::int64_t i = 0; i < columns_.panels(); ++i) {
          finish(blocks_[block], inputs, 0, columns_.panel(i), weights[i], products);
        }
      }
    });
  }

  void over_panels() const {
    const Matrices inputs = transform_image<Input, kLanes>(p_.x, p_.tiling, p_.padding);
    at::parallel_for(0, columns_.panels(), 1, [&](std::int64_t begin, std::int64_t end) {
      const Matrices weights(p_.x.channels, kWidth, false);
      const Matrices products(kBlockTiles, kWidth, false);
      for (std::int64_t i = begin; i < end; ++i) {
        transform_weights(columns_.panel(i), weights);
        for (std::int64_t block = 0; block < blocks_.size(); ++block) {
          finish(blocks_[block], inputs, blocks_[block].begin, columns_.panel(i), weights,
                 products);
        }
      }
    });
  }

  void transform_weights(const Panel& panel, const Matrices& out) const {
    compiled_for<kLanes>([&] {
      // Outputs have to lie along the lanes. If they do not, a few inputs' worth is rearranged.
      constexpr std::int64_t kGroup = 16;
      alignas(64) std::array<float, kGroup * 9 * kLanes> rearranged;
      const std::int64_t stride = out.matrix_stride();
      for (std::int64_t first = 0; first < p_.x.channels; first += kGroup) {
        const std::int64_t count = std::min(kGroup, p_.x.channels - first);
        for (std::int64_t vector = 0; vector < panel.vectors; ++vector) {
          Weights w = p_.weights;
          w.data += first * w.input_stride + panel.channel(vector) * w.output_stride;
          if (w.output_stride != 1) w = rearrange(w, count, rearranged.data());
          for (std::int64_t c = 0; c < count; ++c) {
            float* to = out.at(0, first + c) + vector * kLanes;
            transform<Weight, kLanes>(
                [&](std::int64_t tap) { return w.data + c * w.input_stride + tap * w.tap_stride; },
                [&](std::int64_t i, const Floats<kLanes>& value) { value.store(to + i * stride); });
          }
        }
      }
    });
  }

  // From weights whose inputs lie side by side.
  static Weights rearrange(const Weights& w, std::int64_t inputs, float* to) {
    for (std::int64_t tap = 0; tap < 9; ++tap) {
      transpose(w.data + tap * w.tap_stride, w.output_stride, kLanes, inputs, to + tap * kLanes,
                std::int64_t{9} * kLanes);
    }
    return {to, std::int64_t{9} * kLanes, kLanes, 1};
  }

  // One panel of the outputs of some tiles, whose transformed inputs start at `first_row`.
  void finish(Range tiles, const Matrices& inputs, std::int64_t first_row, const Panel& panel,
              const Matrices& weights, const Matrices& products) const {
    for (std::int64_t point = 0; point < kPoints; ++point) {
      multiply<kLanes>({tiles.size(), p_.x.channels, inputs.at(point, first_row),
                        inputs.row_stride(), 1, weights.at(point, 0), kWidth,
                        std::int64_t{panel.vectors - 1} * kLanes, products.at(point, 0)},
                       panel.vectors);
    }
    std::vector<float> discarded(p_.y.channels);
    compiled_for<kLanes>([&] {
      const std::int64_t stride = products.matrix_stride();
      for (std::int64_t t = 0; t < tiles.size(); ++t) {
        const auto pixels = p_.y.square<4>(p_.tiling, tiles.begin + t, 0, discarded.data());
        for (std::int64_t vector = 0; vector < panel.vectors; ++vector) {
          const std::int64_t c = panel.channel(vector);
          const float* from = products.at(0, t) + vector * kLanes;
          Floats<kLanes> bias{};
          if (p_.bias != nullptr) bias.load(p_.bias + c);
          transform<Output, kLanes>([&](std::int64_t i) { return from + i * stride; },
                                    [&](std::int64_t i, Floats<kLanes>& value) {
                                      value.v += bias.v;
                                      value.store(pixels[i] + c);
                                    });
        }
      }
    });
  }

  const Problem& p_;
  Columns<kLanes> columns_;
  Parts blocks_;
};

void solve(const Problem& problem) {
  with_lanes([&]<int kLanes>() { ForwardPass<kLanes>(problem).run(); });
}

}  // namespace

bool Conv3x3::pays() const {
  const std::int64_t shrink = std::max<std::int64_t>(2 - 2 * padding, 0);
  const std::int64_t rows = height - shrink;
  const std::int64_t columns = width - shrink;
  // With few tiles, transforming the weights costs more than the products save.
  return std::min(inputs, outputs) >= 16 && std::min(rows, columns) >= 3 &&
         Tiling(samples, rows, columns).count >= 12;
}

std::int64_t Conv3x3::scratch_bytes(Pass pass) const {
  if (pass == Pass::kWeightGrad) return weight_grad_scratch_bytes();
  const bool forward = pass == Pass::kForward;
  const std::int64_t growth = forward ? 2 * padding - 2 : 0;
  const Tiling tiling(samples, height + growth, width + growth);
  std::int64_t bytes = 0;
  with_lanes([&]<int kLanes>() {
    bytes = ForwardPass<kLanes>::scratch_bytes(tiling.count, forward ? inputs : outputs,
                                               forward ? outputs : inputs);
  });
  return bytes;
}

void Conv3x3::forward(const float* x, const float* weight, const float* bias, float* y) const {
  const Image<float> out{y, height + 2 * padding - 2, width + 2 * padding - 2, outputs};
  solve({{x, height, width, inputs},
         out,
         {samples, out.height, out.width},
         padding,
         {weight, 1, inputs, 9 * inputs},
         bias});
}

void Conv3x3::input_grad(const float* y_grad, const float* weight, float* x_grad) const {
  solve({{y_grad, height + 2 * padding - 2, width + 2 * padding - 2, outputs},
         {x_grad, height, width, inputs},
         {samples, height, width},
         2 - padding,
         {weight + 8 * inputs, 9 * inputs, -inputs, 1},
         nullptr});
}

}  // namespace lt::cpu
