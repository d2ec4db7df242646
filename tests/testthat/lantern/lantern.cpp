// What torch for R's liblantern does to LibTorch as it starts: it puts in an allocator of its own,
// at priority 1.
#include <c10/core/Allocator.h>

#include <cstdlib>

namespace {

int allocations = 0;

struct CountingAllocator final : c10::Allocator {
  c10::DataPtr allocate(std::size_t bytes) override {
    ++allocations;
    void* data = std::aligned_alloc(64, (bytes / 64 + 1) * 64);
    return {data, data, &std::free, c10::Device(c10::DeviceType::CPU)};
  }
  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override { return &std::free; }
  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
};

}  // namespace

extern "C" void lantern_start() {
  static auto* const allocator = new CountingAllocator;
  c10::SetAllocator(c10::DeviceType::CPU, allocator, 1);
}

extern "C" void lantern_allocations(int* count) { *count = allocations; }
