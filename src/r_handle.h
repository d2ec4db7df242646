#pragma once

#include <Rcpp/Lightest>
#include <memory>

#include "graph/node.h"

// An R tensor is an external pointer to a handle, and a handle is all that R holds of the graph.
namespace lt::glue {

class Handle {
 public:
  explicit Handle(Value node);
  Handle(const Handle&) = delete;
  Handle(Handle&&) = delete;
  Handle& operator=(const Handle&) = delete;
  Handle& operator=(Handle&&) = delete;
  ~Handle();

  // The nodes of all handles that R has not collected.
  static Values all_nodes();

  // In-place methods and optimizers put another node here. Nodes themselves never change.
  Value node;
  // Set if this came from `x$grad`, so that `x$grad$zero_()` reaches the variable.
  std::weak_ptr<GradSlot> gradient_of;

 private:
  Handle* previous_ = nullptr;
  Handle* next_ = nullptr;
};

SEXP wrap_node(Value node);

// The one place where a pointer from R is checked, and revived if it has been serialized.
Handle& unwrap(SEXP x);

// A tensor that owns a finished buffer. See adopt_host().
SEXP adopt(const std::shared_ptr<void>& bytes, const Shape& shape, DType dtype, bool channels_last,
           int batch_axis, Device device = Device::cpu);

}  // namespace lt::glue
