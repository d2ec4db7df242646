#pragma once

#include <string>
#include <vector>

// What a run has to say without failing. It waits here until the run is over, since R may leave a
// computation at a warning. For the main thread only.
namespace lt {

// A message that is already waiting is not added again, as when a chunk is recomputed.
void warn(std::string message);

std::vector<std::string> take_warnings();

}  // namespace lt
