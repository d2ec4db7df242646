#include "runtime/footprint.h"

#include <algorithm>

#include "graph/op.h"

namespace lt {
namespace {

// The allocator's header and rounding, and room for the scalars that kernels make in passing.
constexpr std::int64_t kPerBlock = 128;
constexpr std::int64_t kPerKernel = 16 * kPerBlock;

std::int64_t scratch_of(const Chunk& chunk) {
  const auto rule = chunk.node.op->cost.scratch;
  return kPerKernel + (rule != nullptr ? rule(chunk) : chunk.inputs_bytes() + chunk.output_bytes());
}

}  // namespace

Footprint::Footprint(const Program& program) : program_(program), blocks_(program.steps.size()) {}

std::int64_t Footprint::stored_bytes(int step) const {
  const Step& stored = program_.steps[step];
  return (stored.borrowed ? 0 : stored.node->spec.bytes()) + kPerBlock;
}

std::int64_t Footprint::growth(const Pass& pass) const {
  std::int64_t bytes = 0;
  for (const Instruction& instruction : pass.instructions) {
    if (instruction.stored) bytes += stored_bytes(instruction.step);
  }
  for (const int step : pass.released) bytes -= stored_bytes(step);
  return bytes;
}

Chunk Footprint::chunk_of(const Instruction& instruction, const Pass& pass,
                          std::int64_t chunk) const {
  const Step& step = program_.steps[instruction.step];
  Chunk result{*step.node, chunk < pass.samples ? &step.cut->split : nullptr, chunk, pass.samples};
  for (std::size_t i = 0; i < std::min<std::size_t>(step.inputs.size(), 64); ++i) {
    const bool dense =
        result.split == nullptr || instruction.operands[i].local || result.split->inputs[i] <= 0;
    if (dense && program_.steps[step.inputs[i]].channels_last) {
      result.channels_last |= std::uint64_t{1} << i;
    }
  }
  return result;
}

bool Footprint::overwrites(const Instruction& instruction, const Pass& pass, bool whole) const {
  const Node& node = *program_.steps[instruction.step].node;
  if (node.op->cost.result != Cost::Result::in_place || node.spec.ragged()) return false;
  const Operand& first = instruction.operands[0];
  const Block& block = blocks_[first.step];
  const Node& source = *program_.steps[first.step].node;
  // A stored value may turn out to be a view, unless it was put together from chunks.
  const bool own = first.local || (whole && pass.samples > 1 && first.last &&
                                   source.op->cost.result != Cost::Result::view &&
                                   source.op->cost.result != Cost::Result::view_or_copy);
  const auto uses = std::ranges::count(instruction.operands, first.step, &Operand::step);
  return own && first.last && uses == 1 && block.references == 1 && block.owner < 0 &&
         block.bytes > kPerBlock && source.spec.shape == node.spec.shape;
}

std::int64_t Footprint::release(int step) {
  std::int64_t freed = 0;
  for (; step >= 0 && --blocks_[step].references == 0; step = blocks_[step].owner) {
    freed += blocks_[step].bytes;
  }
  return freed;
}

Footprint::Peak Footprint::of(const Pass& pass, std::int64_t chunk) {
  const bool whole = chunk == pass.samples;
  std::int64_t live = 0;
  for (const Instruction& instruction : pass.instructions) {
    // By the last chunk, all that the pass stores is there. A selection's chunks are joined,
    // and half precision is merged in float32.
    const Step& step = program_.steps[instruction.step];
    const bool widened = is_half(step.node->spec.dtype) && !step.streams();
    const int copies = 1 + int{step.node->spec.ragged()} + 4 * int{widened};
    if (!whole && instruction.stored) live += copies * stored_bytes(instruction.step);
    for (const Operand& operand : instruction.operands) {
      if (!operand.local) blocks_[operand.step] = {stored_bytes(operand.step), 1};
    }
  }

  Peak peak;
  std::int64_t most = 0;
  for (const Instruction& instruction : pass.instructions) {
    const Chunk part = chunk_of(instruction, pass, chunk);
    const Cost::Result result = part.node.op->cost.result;
    const bool stored = whole && instruction.stored;
    Block block{part.output_bytes() + kPerBlock, 1 + int{instruction.used} + int{stored}};
    // A stored view may be copied, so as not to keep all of what it views.
    const bool copied = stored && !program_.steps[instruction.step].borrowed;
    if (result == Cost::Result::view && !copied) block.bytes = kPerBlock;
    if ((result == Cost::Result::view || result == Cost::Result::view_or_copy) &&
        !instruction.operands.empty()) {
      block.owner = instruction.operands[0].step;
      ++blocks_[block.owner].references;
    }
    if (overwrites(instruction, pass, whole)) {
      live -= std::exchange(blocks_[instruction.operands[0].step].bytes, 0);
    }
    // Merging may need a second partial result.
    const bool merges = !whole && part.split->output == kWhole;
    const bool in_one = merges && part.split->merge == Merge::sum;
    const std::int64_t scratch = scratch_of(part) + (merges && !in_one ? 4 * block.bytes : 0);
    live += block.bytes;
    peak.bytes = std::max(peak.bytes, live + scratch);
    if (const auto own = block.bytes + scratch + part.inputs_bytes(); own > most) {
      most = own;
      peak.largest = instruction.step;
    }

    if (stored && !instruction.used && block.owner >= 0)
      live -= release(std::exchange(block.owner, -1));
    blocks_[instruction.step] = block;
    live -= release(instruction.step);
    for (const Operand& operand : instruction.operands) {
      if (operand.last && (operand.local || whole)) live -= release(operand.step);
    }
  }
  return peak;
}

}  // namespace lt
