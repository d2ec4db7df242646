#pragma once

#include <cstddef>
#include <memory>

// Host memory for tensors. Large blocks come from an arena that keeps freed pages in the process:
// handing them back to the system after each use, as malloc does, costs a third of a training step
// in page faults. All of it is thread-safe.
namespace lt {

struct MemoryStats {
  std::size_t current = 0;  // in use
  std::size_t peak = 0;     // the most in use since reset_peak_memory()
};

// 64-byte aligned. Throws a memory error rather than ask for more than the machine has.
void* allocate_raw(std::size_t bytes);
void free_raw(void* data);
std::shared_ptr<void> allocate_bytes(std::size_t bytes);

MemoryStats memory_stats();
void reset_peak_memory();

// Hands the arena's unused pages back to the system.
void release_cached_memory();

// Makes LibTorch allocate its CPU tensors here.
void install_allocator();

}  // namespace lt
