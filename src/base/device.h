#pragma once

#include <cstdint>
#include <string_view>

namespace lt {

// A process uses one GPU: the first that CUDA_VISIBLE_DEVICES leaves it.
enum class Device : std::uint8_t { cpu, cuda };

constexpr std::string_view name_of(Device device) {
  return device == Device::cpu ? "cpu" : "cuda:0";
}

// Throws a device error if it is not there.
Device device_named(std::string_view name);

}  // namespace lt
