#include "base/memory.h"

#include <c10/core/CPUAllocator.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "base/arena.h"
#include "base/error.h"

namespace lt {
namespace {

// Each block starts with its size, in a header that keeps the data aligned.
constexpr std::size_t kHeader = 64;
constexpr std::size_t kLarge = std::size_t{64} << 10U;

struct Heap {
  std::mutex mutex;
  Arena arena;
  MemoryStats stats;
  std::size_t physical = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) *
                         static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
};

// Never destroyed: LibTorch's own statics free tensors while the process exits.
Heap& heap() {
  static Heap* const instance = [] {
    pthread_atfork([] { heap().mutex.lock(); }, [] { heap().mutex.unlock(); },
                   [] { heap().mutex.unlock(); });
    return new Heap;
  }();
  return *instance;
}

struct TorchAllocator final : c10::Allocator {
  c10::DataPtr allocate(std::size_t bytes) override {
    void* data = bytes == 0 ? nullptr : allocate_raw(bytes);
    return {data, data, &free_raw, c10::Device(c10::DeviceType::CPU)};
  }
  // oneDNN allocates through raw_allocate(), which needs this.
  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override { return &free_raw; }
  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
};

}  // namespace

void* allocate_raw(std::size_t bytes) {
  Heap& h = heap();
  const std::size_t size = (bytes + 2 * kHeader - 1) / kHeader * kHeader;
  const std::scoped_lock lock(h.mutex);
  char* block = nullptr;
  if (bytes < h.physical && h.stats.current + size < h.physical) {
    block =
        size >= kLarge ? h.arena.take(size) : static_cast<char*>(std::aligned_alloc(kHeader, size));
  }
  if (block == nullptr) {
    fail(ErrorKind::memory, "Can't allocate {:.1f} MiB with {:.1f} MiB already in use.",
         static_cast<double>(bytes) / 0x1p20, static_cast<double>(h.stats.current) / 0x1p20);
  }
  h.stats.current += size;
  h.stats.peak = std::max(h.stats.peak, h.stats.current);
  std::memcpy(block, &size, sizeof size);
  return block + kHeader;
}

void free_raw(void* data) {
  if (data == nullptr) return;
  char* block = static_cast<char*>(data) - kHeader;
  std::size_t size = 0;
  std::memcpy(&size, block, sizeof size);
  Heap& h = heap();
  const std::scoped_lock lock(h.mutex);
  h.stats.current -= size;
  if (size >= kLarge) {
    h.arena.give_back(block, size);
  } else {
    std::free(block);
  }
}

std::shared_ptr<void> allocate_bytes(std::size_t bytes) { return {allocate_raw(bytes), free_raw}; }

MemoryStats memory_stats() {
  const std::scoped_lock lock(heap().mutex);
  return heap().stats;
}

void reset_peak_memory() {
  const std::scoped_lock lock(heap().mutex);
  heap().stats.peak = heap().stats.current;
}

void release_cached_memory() {
  const std::scoped_lock lock(heap().mutex);
  heap().arena.trim(0);
}

void install_allocator() {
  static auto* const allocator = new TorchAllocator;
  c10::SetCPUAllocator(allocator, 1);
  // oneDNN's caches of compiled kernels lie outside the allocator. These hold a few models' worth.
  // NOLINTBEGIN(concurrency-mt-unsafe): the package is loading, and has started no thread.
  setenv("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "512", 0);
  setenv("LRU_CACHE_CAPACITY", "512", 0);
  // NOLINTEND(concurrency-mt-unsafe)
}

}  // namespace lt
