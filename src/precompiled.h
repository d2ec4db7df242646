// Parsed once and put in front of every source file, since ATen/core/Tensor.h alone takes longer to
// compile than most of our files. Sources still include what they use. List no header of ours here:
// editing it would recompile everything.
#ifndef LAZYTORCH_PRECOMPILED_H_
#define LAZYTORCH_PRECOMPILED_H_

#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#endif  // LAZYTORCH_PRECOMPILED_H_
