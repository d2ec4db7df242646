#pragma once

// The instructions for bytes that a processor may have beyond best_isa(), at that width. When the
// variable LAZYTORCH_ISA names an instruction set, "avx512" too, it means that set without them.
namespace lt::cpu {

// Sums of four products of bytes.
bool has_vnni();
// Permutations of bytes.
bool has_vbmi();

}  // namespace lt::cpu
