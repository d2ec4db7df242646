# Eager LibTorch, through eager/eager.cpp.

eager_state <- new.env()

load_eager <- function() eager_state$dll <- eager_state$dll %||% build_native("eager")

eager_native <- function(name, ...) .Call(paste0("eager_", name), ..., PACKAGE = "eager")

# `.name` is an ATen operation, with its overload after a dot. Arguments go by position.
aten <- function(.name, ...) {
  parts <- c(strsplit(.name, ".", fixed = TRUE)[[1]], "")
  eager_native("call", paste0("aten::", parts[[1]]), parts[[2]], list(...))
}
