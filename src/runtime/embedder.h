#pragma once

#include <cstdint>
#include <optional>

namespace lt {

// What the runtime asks of the program that it runs in. The defaults suit plain C++.
struct Embedder {
  // Called now and then between two operations. It may throw, and nothing is then changed.
  void (*check_interrupt)() = [] {};
  // Frees the tensors that nothing refers to any more.
  void (*collect_garbage)() = [] {};
  // The memory budget in bytes, if the user has set one.
  std::optional<double> (*budget)() = [] { return std::optional<double>(); };
};

inline Embedder& embedder() {
  static Embedder instance;
  return instance;
}

}  // namespace lt
