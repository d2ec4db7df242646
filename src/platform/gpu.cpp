#include "platform/gpu.h"

#include <ATen/Context.h>
#include <c10/util/Exception.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "platform/launcher.h"

namespace lt {
namespace {

struct Source {
  Gpu* (*open)() = nullptr;
  Gpu* found = nullptr;
  pid_t process = 0;  // the one that called open()
  std::string absence;
  bool unusable = false;
};

Source& source() {
  static Source instance;
  return instance;
}

}  // namespace

void set_gpu_source(Gpu* (*open)()) { source() = {.open = open, .absence = {}}; }

std::string gpu_absence() {
  Source& s = source();
  if (s.open == nullptr) {
    return "lazytorch was installed without CUDA. That needs nvcc and a LibTorch built for CUDA.";
  }
  if (s.process == 0) {
    s.process = getpid();
    try {
      keep_own_gpu();
      s.found = s.open();
      // Or cuDNN would read only 10 bits of a float32's fraction, and a result would depend on the
      // device and on how the work was split.
      at::globalContext().setAllowTF32CuDNN(false);
    } catch (const NoGpu& error) {
      s.absence = error.what();
    } catch (const c10::Error& error) {
      s.absence = error.what_without_backtrace();
      s.unusable = true;
    } catch (const std::exception& error) {
      s.absence = error.what();
      s.unusable = true;
    }
  }
  if (s.found != nullptr && s.process != getpid()) {
    return "CUDA does not work in a forked process, such as those of mclapply().";
  }
  return s.absence;
}

bool gpu_is_unusable() { return !gpu_absence().empty() && source().unusable; }

void claim_gpu() {
  if (source().open != nullptr && source().process == 0) keep_own_gpu();
}

// LibTorch tries each of cuDNN's algorithms, passes over those whose workspace does not fit, and
// then says only that none was found.
bool may_be_out_of_memory(std::string_view message) {
  constexpr std::array<std::string_view, 4> kSigns = {"unable to find an engine",
                                                      "Unable to find a valid cuDNN algorithm",
                                                      "_ALLOC_FAILED", "CUDA error: out of memory"};
  return std::ranges::any_of(
      kSigns, [&](std::string_view sign) { return message.find(sign) != std::string_view::npos; });
}

Gpu* gpu_in_use() {
  const Source& s = source();
  return s.found != nullptr && s.process == getpid() ? s.found : nullptr;
}

Gpu& gpu() {
  if (Gpu* found = gpu_in_use()) return *found;
  const std::string absence = gpu_absence();
  if (!absence.empty()) fail(ErrorKind::device, "There is no GPU to use: {}", absence);
  return *source().found;
}

Device device_named(std::string_view name) {
  if (name == "cpu") return Device::cpu;
  if (name != "cuda" && !name.starts_with("cuda:")) {
    fail(ErrorKind::device, R"(There is no device "{}". Choose "cpu" or "cuda".)", name);
  }
  gpu();
  if (name != "cuda" && name != name_of(Device::cuda)) {
    fail(ErrorKind::device,
         R"(There is no device "{}": a process uses one GPU, as "cuda:0". To choose which, set )"
         "CUDA_VISIBLE_DEVICES before R starts.",
         name);
  }
  return Device::cuda;
}

}  // namespace lt
