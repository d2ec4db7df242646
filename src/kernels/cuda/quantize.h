#pragma once

#include "kernels/cuda/thread.h"
#include "kernels/quantized.h"

// To and from 8 bits, and functions of one byte. As kernels/cpu/quantize.h.
namespace lt::cuda {

struct Quantize {
  Codings codings;
  std::int64_t count;
  const float* x;
  std::uint8_t* out;

  LT_DEVICE void operator()(const auto& t) const {
    for_each_element(t, count,
                     [&](std::int64_t i) { out[i] = codings.of_element(i).encoded(x[i]); });
  }
};

struct Dequantize {
  Codings codings;
  std::int64_t count;
  const std::uint8_t* x;
  float* out;

  LT_DEVICE void operator()(const auto& t) const {
    for_each_element(t, count,
                     [&](std::int64_t i) { out[i] = codings.of_element(i).decoded(x[i]); });
  }
};

// Needs a table's worth of shared memory.
struct LookUp {
  struct alignas(16) Packet {
    std::array<std::uint32_t, 4> words;
  };
  static constexpr std::int64_t kPacket = sizeof(Packet);

  ByteTable table;
  std::int64_t count;
  const std::uint8_t* x;
  std::uint8_t* out;

  LT_DEVICE void operator()(const auto& t) const {
    auto* own = reinterpret_cast<std::uint8_t*>(t.shared);
    for (int i = t.index; i < 256; i += t.threads) own[i] = table[i];
    t.sync();
    // A view may start at any byte, and then has no packets.
    const auto addresses =
        reinterpret_cast<std::uintptr_t>(x) | reinterpret_cast<std::uintptr_t>(out);
    const std::int64_t packets = addresses % kPacket == 0 ? count / kPacket : 0;
    for_each_element(t, packets, [&](std::int64_t i) {
      Packet packet = reinterpret_cast<const Packet*>(x)[i];
      LT_UNROLL
      for (int j = 0; j < 4; ++j) {
        const std::uint32_t word = packet.words[j];
        const auto mapped = [&](unsigned at) {
          return std::uint32_t{own[word >> at & 255U]} << at;
        };
        packet.words[j] = mapped(0) | mapped(8) | mapped(16) | mapped(24);
      }
      reinterpret_cast<Packet*>(out)[i] = packet;
    });
    const std::int64_t done = packets * kPacket;
    for_each_element(t, count - done, [&](std::int64_t i) { out[done + i] = own[x[done + i]]; });
  }
};

}  // namespace lt::cuda
