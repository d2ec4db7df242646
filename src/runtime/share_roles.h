#pragma once

#include "runtime/program.h"

namespace lt {

// What a step has to do with a batch that is shared among ranks.
struct Role {
  // Whether it is computed from a share. All that decides an exchange follows from such steps,
  // which are the same on every rank. Of the others, one rank may have kept what another has not.
  bool derived = false;
  std::optional<Cut> cut;  // if it runs on the rank's samples
  BatchAxis share;         // if its result is only theirs
  // It is, or needs, a sum over the ranks that no work on samples waits for, as a weight's
  // gradient.
  bool late = false;

  [[nodiscard]] bool holds_share() const { return share.axis != kWhole; }
  [[nodiscard]] bool merges() const { return cut && !holds_share(); }
  // How it takes input `i`.
  [[nodiscard]] BatchAxis wants(std::size_t i) const {
    return cut && cut->split.inputs[i] != kWhole ? BatchAxis{cut->split.inputs[i], cut->samples}
                                                 : BatchAxis{};
  }
};

inline bool same(BatchAxis a, BatchAxis b) { return a.axis == b.axis && a.samples == b.samples; }

std::vector<Role> find_roles(const Program& program);

}  // namespace lt
