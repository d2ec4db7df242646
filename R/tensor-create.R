dtypes <- c(
  "bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"
)

check_dtype <- function(dtype, arg = rlang::caller_arg(dtype)) {
  aliases <- c(float = "float32", double = "float64", half = "float16", long = "int64")
  if (rlang::is_string(dtype) && dtype %in% names(aliases)) {
    return(aliases[[dtype]])
  }
  check_choice(dtype, dtypes, arg)
}

check_fits <- function(x, dtype) {
  if (grepl("float", dtype, fixed = TRUE) || length(x) == 0L) {
    return(invisible())
  }
  if (anyNA(x)) stop_value("A tensor of type {dtype} cannot hold {.code NA} or {.code NaN}.")
  past <- switch(dtype,
    bool = return(invisible()),
    uint8 = c(-1, 2^8),
    int64 = c(-2^63, 2^63),
    c(-1, 0) + c(-1, 1) * 2^(as.integer(sub("int", "", dtype)) - 1)
  )
  extremes <- range(x)
  outside <- extremes[extremes <= past[[1]] | extremes >= past[[2]]]
  if (length(outside) > 0L) stop_value("The value {outside[[1]]} does not fit in {dtype}.")
}

as_variable <- function(x, requires_grad) {
  if (check_flag(requires_grad)) native_set_requires_grad(x, TRUE)
  x
}

#' Make a tensor from R data
#'
#' The tensor has the dimensions of `x`, and `tensor(x)[i, j]` is `x[i, j]`. A single value with no
#' dimensions gives a tensor with no axes.
#'
#' @param x A numeric or logical vector, matrix or array, or a tensor to take the value of. `NA`
#'   becomes `NaN` in a floating point tensor, and is an error in any other.
#' @param dtype One of `"bool"`, `"uint8"`, `"int8"`, `"int16"`, `"int32"`, `"int64"`, `"float16"`,
#'   `"bfloat16"`, `"float32"` and `"float64"`. By default doubles give float32, integers int64 and
#'   logicals bool.
#' @param requires_grad `TRUE` to have [lt_backward()] find the gradient of this tensor.
#' @param device `"cpu"` or `"cuda"`. By default R data go to the CPU, and a tensor stays put.
#' @return A [tensor][tensor-methods].
#' @examples
#' tensor(matrix(1:6, 2))
#' tensor(c(0.1, 0.2), dtype = "float64", requires_grad = TRUE)
#' @export
tensor <- function(x, dtype = NULL, requires_grad = FALSE, device = NULL) {
  if (is_tensor(x)) {
    return(as_variable(lt_to(op("detach", list(x)), dtype %||% x$dtype, device), requires_grad))
  }
  if (!is.numeric(x) && !is.logical(x)) stop_argument(x, "x", "numeric or logical")
  if (is.object(x)) x <- array(as.double(x), dim(x) %||% length(x))
  natural <- switch(typeof(x),
    double = "float32",
    integer = "int64",
    logical = "bool"
  )
  dtype <- check_dtype(dtype %||% natural, "dtype")
  check_fits(x, dtype)
  shape <- dim(x) %||% if (length(x) == 1L) integer() else length(x)
  if (!is.double(x) && anyNA(x)) x <- as.double(x)
  x <- native_tensor(x, shape, dtype)
  as_variable(if (is.null(device)) x else lt_to(x, device = device), requires_grad)
}

#' Constant and random tensors
#'
#' Random tensors follow [set.seed()], whatever the number of threads: each takes a key from R's
#' generator when it is built. `lt_rand()` is uniform from 0 to 1, `lt_randn()` standard normal,
#' and `lt_randint()` uniform over the integers from `low` to `high - 1`.
#'
#' @param shape Whole numbers: the length of each axis.
#' @param value One number.
#' @param low,high Whole numbers.
#' @param start,end,step Numbers. `end` is left out, and with `start` alone the range is from 0 to
#'   `start`.
#' @param n The number of rows and of columns.
#' @param x A tensor whose shape, type and device to take.
#' @param dtype,requires_grad,device As in [tensor()].
#' @return A tensor.
#' @examples
#' lt_zeros(c(2, 3))
#' set.seed(1)
#' lt_randn(4)
#' lt_arange(5)
#' @name tensor-constants
NULL

generated <- function(name, shape, dtype, requires_grad, device, ...) {
  x <- op(
    name, list(),
    shape = check_wholes(shape, min = 0), dtype = check_dtype(dtype),
    device = check_string(device %||% "cpu", "device"), ...
  )
  # Like data, a random tensor is worth its memory: drawing it again costs more than reading it.
  if (name != "full") native_keep(x)
  as_variable(x, requires_grad)
}

#' @rdname tensor-constants
#' @export
lt_full <- function(shape, value, dtype = "float32", requires_grad = FALSE, device = "cpu") {
  if (!identical(value, NaN)) value <- check_number(value, finite = FALSE)
  generated("full", shape, dtype, requires_grad, device, value = value)
}

#' @rdname tensor-constants
#' @export
lt_zeros <- function(shape, dtype = "float32", requires_grad = FALSE, device = "cpu") {
  lt_full(shape, 0, dtype, requires_grad, device)
}

#' @rdname tensor-constants
#' @export
lt_ones <- function(shape, dtype = "float32", requires_grad = FALSE, device = "cpu") {
  lt_full(shape, 1, dtype, requires_grad, device)
}

#' @rdname tensor-constants
#' @export
lt_zeros_like <- function(x) full_like(as_tensor(x), 0)

#' @rdname tensor-constants
#' @export
lt_ones_like <- function(x) full_like(as_tensor(x), 1)

full_like <- function(x, value) lt_full(x$shape, value, x$dtype, device = x$device)

#' @rdname tensor-constants
#' @export
lt_rand <- function(shape, dtype = "float32", requires_grad = FALSE, device = "cpu") {
  generated("rand", shape, dtype, requires_grad, device, key = random_key())
}

#' @rdname tensor-constants
#' @export
lt_randn <- function(shape, dtype = "float32", requires_grad = FALSE, device = "cpu") {
  generated("randn", shape, dtype, requires_grad, device, key = random_key())
}

#' @rdname tensor-constants
#' @export
lt_randint <- function(low, high, shape, dtype = "int64", device = "cpu") {
  low <- check_whole(low)
  high <- check_whole(high, min = low + 1)
  check_fits(c(low, high - 1), check_dtype(dtype))
  generated("randint", shape, dtype, FALSE, device, low = low, high = high, key = random_key())
}

#' @rdname tensor-constants
#' @export
lt_arange <- function(start, end = NULL, step = 1, dtype = NULL, device = "cpu") {
  start <- check_number(start)
  bounds <- if (is.null(end)) c(0, start) else c(start, check_number(end))
  step <- check_number(step)
  if (step == 0) stop_value("{.arg step} cannot be 0.")
  values <- bounds[[1]] + step * (seq_len(max(0, ceiling(diff(bounds) / step))) - 1)
  dtype <- dtype %||% if (is_whole(c(bounds, step))) "int64" else "float32"
  tensor(as.array(values), dtype, device = device)
}

#' @rdname tensor-constants
#' @export
lt_eye <- function(n, dtype = "float32", device = "cpu") {
  tensor(diag(nrow = check_whole(n, min = 0)), dtype, device = device)
}
