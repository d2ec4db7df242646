#include "graph/op.h"

#include <algorithm>
#include <unordered_map>

#include "graph/batch.h"
#include "graph/placement.h"

namespace lt {
namespace {

bool recording = true;

std::unordered_map<std::string_view, Op>& registry() {
  static std::unordered_map<std::string_view, Op> ops;
  return ops;
}

}  // namespace

void Call::refuse_literally(ErrorKind kind, const std::string& cause) const {
  // Batches may differ along the very axis that they are joined on.
  const bool joins =
      attrs.has("dim") && name == "cat" && attrs.integer("dim") == inputs[0]->batch.axis;
  if (const auto sizes = different_batches(inputs); sizes && kind == ErrorKind::shape && !joins) {
    fail(ErrorKind::batch, "In {}: a batch of {} meets a batch of {}: {}", name, sizes->first,
         sizes->second, cause);
  }
  fail(kind, "In {}: {}", name, cause);
}

std::int64_t Call::axis(std::int64_t dim, std::int64_t rank) const {
  if (dim < -rank || dim >= rank) {
    refuse(ErrorKind::shape, "`dim` is {}, but there are {} axes, counted from 0.", dim, rank);
  }
  return dim < 0 ? dim + rank : dim;
}

std::int64_t Call::dim() {
  const std::int64_t result = axis(attrs.integer("dim"), (*this)[0].rank());
  attrs.set({"dim", result});
  return result;
}

void Call::expect_shape(std::size_t i, std::string_view what, const Shape& shape) const {
  if ((*this)[i].shape != shape) {
    refuse(ErrorKind::shape, "`{}` must have shape {}, not {}.", what, text_of(shape),
           text_of((*this)[i].shape));
  }
}

void Call::expect_floating(std::int64_t min_rank, std::int64_t max_rank,
                           std::string_view axes) const {
  const Spec& x = (*this)[0];
  if (x.rank() < min_rank || x.rank() > max_rank) {
    refuse(ErrorKind::shape, "the input must have the axes {}, but its shape is {}.", axes,
           text_of(x.shape));
  }
  if (!is_floating(x.dtype)) {
    refuse(ErrorKind::value, "the input must be floating point, not {}. Use `$float()`.",
           name_of(x.dtype));
  }
}

Value Backward::kernel(std::string_view name, const std::vector<int>& uses) const {
  auto node = std::make_shared<Node>();
  node->op = &op_named(name);
  node->forward = self->op;
  node->attrs = self->attrs;
  node->spec = (*this)[index]->spec;
  node->batch = (*this)[index]->batch;
  node->inputs = {grad};
  for (const int use : uses) node->inputs.push_back(use == kOutput ? self : (*this)[use]);

  for (const Split& forward : splits_of(*self)) {
    // Only under a sum is a chunk's gradient independent of the other chunks.
    if (forward.output == kWhole && forward.merge != Merge::sum) continue;
    Split split{.inputs = {forward.output}, .output = forward.inputs[index]};
    for (const int use : uses) {
      split.inputs.push_back(use == kOutput ? forward.output : forward.inputs[use]);
    }
    node->splits.push_back(std::move(split));
  }
  return node;
}

Value Backward::replay() const {
  std::vector<int> all(self->inputs.size());
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = static_cast<int>(i);
  Value node = kernel("replay", all);
  node->attrs.set({"replayed_input", index});
  return node;
}

Registration::Registration(std::initializer_list<Op> ops) {
  for (const Op& op : ops) registry().emplace(op.name, op);
}

const Op& op_named(std::string_view name) {
  const auto found = registry().find(name);
  if (found == registry().end()) fail(ErrorKind::value, "There is no operation \"{}\".", name);
  return found->second;
}

Value call(std::string_view name, Values inputs, Attrs attrs) {
  const Op& op = op_named(name);
  Call request{op.name, std::move(inputs), std::move(attrs)};
  if (op.compose != nullptr) return op.compose(request);
  if (op.shape == nullptr) request.refuse(ErrorKind::value, "a kernel cannot be called directly.");

  Spec spec = op.shape(request);
  count_of(spec.shape);
  if (!spec.ragged()) spec.length = nullptr;
  if (!op.moves) {
    spec.device = request.inputs.empty() ? device_setting(request) : bring_together(request);
  }
  auto node = std::make_shared<Node>();
  node->loose = !request.attrs.has("device");
  for (const Value& input : request.inputs) {
    node->loose &= input->loose;
    if (spec.ragged() && !spec.length) spec.length = input->spec.length;
    node->requires_grad |= input->requires_grad;
  }
  node->requires_grad &= recording && op.differentiable && is_floating(spec.dtype);
  node->op = &op;
  node->spec = std::move(spec);
  node->inputs = std::move(request.inputs);
  node->attrs = std::move(request.attrs);
  follow_batch(*node);
  return node;
}

Splits splits_of(const Node& node) {
  return node.op->batch != nullptr && node.splits.empty() ? node.op->batch(node) : node.splits;
}

bool set_grad_enabled(bool enabled) { return std::exchange(recording, enabled); }

bool grad_enabled() { return recording; }

}  // namespace lt
