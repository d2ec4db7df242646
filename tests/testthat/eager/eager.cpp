// Plain eager LibTorch for the tests, sharing no code with the package: any ATen operation by name,
// under LibTorch's own autograd. Tensors live in a table, and R holds their positions.
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/from_blob.h>

#define R_NO_REMAP
#include <Rinternals.h>

namespace {

std::vector<at::Tensor> tensors;

SEXP remember(const at::Tensor& tensor) {
  if (!tensor.defined()) return R_NilValue;
  tensors.push_back(tensor);
  SEXP id = PROTECT(Rf_ScalarInteger(static_cast<int>(tensors.size()) - 1));
  Rf_setAttrib(id, R_ClassSymbol, Rf_mkString("eager"));
  UNPROTECT(1);
  return id;
}

at::Tensor recall(SEXP id) { return tensors.at(Rf_asInteger(id)); }

std::vector<double> numbers(SEXP x) {
  SEXP values = PROTECT(Rf_coerceVector(x, REALSXP));
  std::vector<double> result(REAL(values), REAL(values) + Rf_xlength(values));
  UNPROTECT(1);
  return result;
}

std::vector<int64_t> integers(SEXP x) {
  const std::vector<double> values = numbers(x);
  return {values.begin(), values.end()};
}

c10::IValue argument(SEXP x, c10::TypePtr type) {
  if (x == R_NilValue) return {};
  if (const auto optional = type->cast<c10::OptionalType>()) type = optional->getElementType();
  if (Rf_inherits(x, "eager")) return recall(x);
  if (TYPEOF(x) == STRSXP) return std::string(CHAR(STRING_ELT(x, 0)));
  if (TYPEOF(x) == VECSXP) {
    std::vector<at::Tensor> list(Rf_length(x));
    for (int i = 0; i < Rf_length(x); ++i) list[i] = recall(VECTOR_ELT(x, i));
    return list;
  }
  if (type->kind() == c10::TypeKind::ListType) return integers(x);
  if (type->kind() == c10::TypeKind::BoolType) return Rf_asLogical(x) != 0;
  if (type->kind() == c10::TypeKind::IntType) return int64_t{Rf_asInteger(x)};
  return Rf_asReal(x);
}

// R's error jumps, so it is raised only once the C++ objects are gone.
template <typename Body>
SEXP checked(Body body) {
  static std::string message;
  try {
    return body();
  } catch (const std::exception& error) {
    message = error.what();
  }
  Rf_error("%.300s", message.c_str());
}

}  // namespace

extern "C" {

SEXP eager_call(SEXP name, SEXP overload, SEXP arguments) {
  return checked([&] {
    const auto op = c10::Dispatcher::singleton().findSchemaOrThrow(CHAR(Rf_asChar(name)),
                                                                   CHAR(Rf_asChar(overload)));
    c10::Stack stack;
    for (const c10::Argument& wanted : op.schema().arguments()) {
      const auto i = static_cast<int>(stack.size());
      stack.push_back(i < Rf_length(arguments) ? argument(VECTOR_ELT(arguments, i), wanted.type())
                                               : wanted.default_value().value());
    }
    op.callBoxed(stack);
    return remember(stack.at(0).toTensor());
  });
}

// A float64 tensor of values in row-major order.
SEXP eager_tensor(SEXP values, SEXP shape, SEXP requires_grad) {
  return checked([&] {
    const at::Tensor tensor = at::from_blob(REAL(values), integers(shape), at::kDouble).clone();
    return remember(tensor.set_requires_grad(Rf_asLogical(requires_grad) != 0));
  });
}

SEXP eager_values(SEXP id) {
  return checked([&] {
    const at::Tensor values = recall(id).detach().to(at::kDouble).contiguous();
    SEXP result = Rf_allocVector(REALSXP, values.numel());
    std::copy_n(values.const_data_ptr<double>(), values.numel(), REAL(result));
    return result;
  });
}

SEXP eager_backward(SEXP id) {
  return checked([&] {
    recall(id).backward();
    return R_NilValue;
  });
}

SEXP eager_grad(SEXP id) {
  return checked([&] { return remember(recall(id).grad()); });
}

SEXP eager_clear() {
  tensors.clear();
  return R_NilValue;
}
}
