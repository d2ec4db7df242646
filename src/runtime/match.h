#pragma once

#include "graph/op.h"
#include "runtime/program.h"

namespace lt {

// A step, or no step. Looking further from there finds none either.
class Match {
 public:
  Match(const Program& program, int step) : program_(&program), step_(step) {}

  explicit operator bool() const { return step_ >= 0; }
  [[nodiscard]] int step() const { return step_; }
  [[nodiscard]] const Value& node() const { return program_->steps[step_].node; }

  // The input `i`, if this step has yet to run the operation `name`.
  [[nodiscard]] Match input_of(std::string_view name, std::size_t i = 0) const {
    const bool runs = *this && !node()->value && node()->op->name == name;
    return {*program_, runs ? program_->steps[step_].inputs[i] : -1};
  }

  [[nodiscard]] Match past(std::string_view name) const {
    const Match input = input_of(name);
    return input ? input : *this;
  }

 private:
  const Program* program_;
  int step_;
};

}  // namespace lt
