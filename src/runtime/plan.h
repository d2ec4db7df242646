#pragma once

#include "runtime/program.h"

namespace lt {

struct Operand {
  int step;
  bool local = false;  // made earlier in the same pass; otherwise given or stored
  bool last = false;   // the pass's last use, and for a stored value the last of all
};

struct Instruction {
  int step;
  std::vector<Operand> operands;
  bool used = false;    // by a later instruction of the pass
  bool stored = false;  // the whole result outlives the pass
};

// A region of the graph, which runs to its end on one chunk of the batch before the next.
struct Pass {
  std::vector<Instruction> instructions;
  std::int64_t samples = 1;  // 1 if the pass runs whole
  std::int64_t chunk = 1;
  std::vector<int> released{};  // stored values that nothing later reads

  // The most bytes that the run holds during the pass, and the step that needs the most by itself.
  std::int64_t peak = 0;
  int largest = 0;
};

struct Plan {
  std::vector<Pass> passes;

  [[nodiscard]] std::int64_t peak() const;
};

// A pass that computes `steps`, which are in order, and reads whatever else they need.
Pass make_pass(const Program& program, const std::vector<int>& steps, std::int64_t samples);

// Stores each result that is kept or that a later pass reads, and releases it after its last read.
void link_passes(const Program& program, std::vector<Pass>& passes);

// Everything in one pass, unsplit.
Plan whole_plan(const Program& program);

}  // namespace lt
