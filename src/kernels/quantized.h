#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "kernels/cuda/thread.h"

// What 8 bits stand for. Every kernel on both devices goes through these functions, so an element's
// result cannot depend on where it lies.
namespace lt {

// The integer q stands for (q - zero_point) * scale.
struct Coding {
  float scale = 1;
  int zero_point = 0;
  int lowest = 0;  // 0 for uint8, and -128 for int8

  // Ties go to even, values saturate, and NaN becomes 0. The choices are made among integers, which
  // compilers vectorise.
  [[nodiscard]] LT_DEVICE std::uint8_t encoded(float x) const {
    constexpr std::int32_t kMagnitude = 0x7fffffff, kInfinity = 0x7f800000, kFar = 0x44800000;
    constexpr float kRounder = 0x1.8p23F;
    const auto bits = std::bit_cast<std::int32_t>(x / scale);
    const std::int32_t size = bits & kMagnitude;
    const std::int32_t bounded = size > kInfinity ? 0 : (size > kFar ? kFar : size);
    const float rounded = std::bit_cast<float>(bounded | (bits & ~kMagnitude)) + kRounder;
    const int q =
        std::bit_cast<std::int32_t>(rounded) - std::bit_cast<std::int32_t>(kRounder) + zero_point;
    return static_cast<std::uint8_t>(q < lowest ? lowest : (q > lowest + 255 ? lowest + 255 : q));
  }

  [[nodiscard]] LT_DEVICE float decoded(std::uint8_t byte) const {
    return static_cast<float>((byte ^ -lowest) + lowest - zero_point) * scale;
  }
};

// The codings of a dense tensor: one for all, or one for each channel.
struct Codings {
  Coding common;
  const float* scales = nullptr;
  const std::int32_t* zero_points = nullptr;  // null for the common one
  std::int64_t channels = 1;
  std::int64_t run = 1;  // how many neighbours in memory are in the same channel

  [[nodiscard]] LT_DEVICE Coding of_channel(std::int64_t c) const {
    return {scales[c], zero_points != nullptr ? zero_points[c] : common.zero_point, common.lowest};
  }
  [[nodiscard]] LT_DEVICE Coding of_element(std::int64_t i) const {
    return scales == nullptr ? common : of_channel(i / run % channels);
  }
};

// A function of one byte.
using ByteTable = std::array<std::uint8_t, 256>;

}  // namespace lt
