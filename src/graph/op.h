#pragma once

#include <initializer_list>
#include <string_view>

#include "base/error.h"
#include "graph/cost.h"
#include "graph/node.h"

namespace lt {

// An operation about to be built. A shape rule may rewrite both parts, to cast inputs or to put
// settings in a normal form.
struct Call {
  std::string_view name;
  Values inputs;
  Attrs attrs;

  [[nodiscard]] const Spec& operator[](std::size_t i) const { return inputs.at(i)->spec; }

  template <typename... Args>
  [[noreturn]] void refuse(ErrorKind kind, fmt::format_string<Args...> format,
                           Args&&... args) const {
    refuse_literally(kind, fmt::format(format, std::forward<Args>(args)...));
  }
  // Shapes that do not fit make a batch error, if the inputs' batch sizes differ.
  [[noreturn]] void refuse_literally(ErrorKind kind, const std::string& cause) const;

  // Counts a negative axis from the end, and checks it against `rank` axes.
  [[nodiscard]] std::int64_t axis(std::int64_t dim, std::int64_t rank) const;
  // The same for the setting "dim" and the first input. The setting is rewritten.
  std::int64_t dim();
  // Refuses the input `i`, known to users as `what`, unless it has `shape`.
  void expect_shape(std::size_t i, std::string_view what, const Shape& shape) const;
  // Refuses unless the first input is floating point, with a rank in the range.
  void expect_floating(std::int64_t min_rank, std::int64_t max_rank, std::string_view axes) const;
};

// The request for the gradient of one input of `self`, given `grad`, that of its output.
struct Backward {
  // For kernel(): the operation's own output.
  static constexpr int kOutput = -1;

  Value self;
  Value grad;
  std::size_t index = 0;
  // For a node that the gradients of several inputs share.
  Value shared{};

  [[nodiscard]] const Value& operator[](std::size_t i) const { return self->inputs.at(i); }

  // A node that runs the kernel `name` on `grad` and the inputs listed, with the operation's own
  // settings. Its batch rule follows from the operation's.
  [[nodiscard]] Value kernel(std::string_view name, const std::vector<int>& uses) const;
  // The default gradient: run the operation again under LibTorch's autograd.
  [[nodiscard]] Value replay() const;
};

struct Run;

struct Op {
  std::string_view name;
  // An operation made of others gives this alone.
  Value (*compose)(Call&) = nullptr;

  Spec (*shape)(Call&) = nullptr;
  Splits (*batch)(const Node&) = nullptr;
  // Null means replay. A rule may answer null for no gradient, or in a shape that the input was
  // broadcast to.
  Value (*gradient)(Backward&) = nullptr;
  at::Tensor (*run)(const Run&) = nullptr;
  Cost cost{};

  // Whether it takes boolean selections without knowing their length.
  bool ragged = false;
  bool differentiable = true;
  // Whether its shape rule names the device, which is otherwise that of its inputs.
  bool moves = false;
};

// Each file of operations defines one of these to enter them by name.
struct Registration {
  Registration(std::initializer_list<Op> ops);
};

const Op& op_named(std::string_view name);

// Checks the arguments and builds the node. Nothing is computed.
Value call(std::string_view name, Values inputs, Attrs attrs = {});

Splits splits_of(const Node& node);

// Whether the nodes built from now on record gradients. Returns the former mode.
bool set_grad_enabled(bool enabled);
bool grad_enabled();

class NoGrad {
 public:
  NoGrad() = default;
  NoGrad(const NoGrad&) = delete;
  NoGrad(NoGrad&&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;
  NoGrad& operator=(NoGrad&&) = delete;
  ~NoGrad() { set_grad_enabled(former_); }

 private:
  bool former_ = set_grad_enabled(false);
};

}  // namespace lt
