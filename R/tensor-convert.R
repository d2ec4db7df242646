#' Get a tensor's values
#'
#' These compute the tensor. `as.array(x)[i, j]` is `x[i, j]`, and `as.numeric(x)` has R's order of
#' elements, the first axis fastest. Integer tensors give integers where all values fit, and
#' doubles otherwise. `lt_eval()` computes the value and keeps it for later use.
#'
#' @param x A tensor. `as_array()` also takes what is already an R number or array.
#' @param ... Unused.
#' @return An array, or a single value for a tensor with no axes. `lt_item()` gives the value of a
#'   tensor with one element, and `lt_eval()` gives `x`, invisibly.
#' @examples
#' x <- tensor(matrix(1:6, 2))
#' as.array(x * 2)
#' x$sum()$item()
#' @name tensor-values
NULL

read_values <- function(x) {
  native_evaluate(list(x))
  dtype <- x$dtype
  if (is_floating(x) || dtype %in% c("int32", "int64")) {
    values <- native_read(x, double(length(x)))
    fits <- !is_floating(x) && all(abs(values) <= .Machine$integer.max)
    return(if (fits) as.integer(values) else values)
  }
  values <- native_read(x, integer(length(x)))
  if (dtype == "bool") as.logical(values) else values
}

#' @rdname tensor-values
#' @export
as.array.lazytorch_tensor <- function(x, ...) {
  values <- read_values(x)
  if (x$ndim > 0L) dim(values) <- x$shape
  values
}

#' @rdname tensor-values
#' @export
as_array <- function(x) {
  if (is.numeric(x) || is.logical(x)) x else as.array(as_tensor(x))
}

#' @rdname tensor-values
#' @export
lt_item <- function(x) {
  x <- as_tensor(x)
  if (length(x) != 1) {
    stop_shape("{.code $item()} needs one element, but the shape is {shape_text(x$shape)}.")
  }
  read_values(x)
}

#' @rdname tensor-values
#' @export
lt_eval <- function(x) {
  if (!is_quantized(x)) x <- as_tensor(x)
  native_evaluate(list(if (is_quantized(x)) lt_int_repr(x) else x))
  invisible(x)
}

#' @export
as.double.lazytorch_tensor <- function(x, ...) as.double(read_values(x))

#' @export
as.integer.lazytorch_tensor <- function(x, ...) as.integer(read_values(x))

#' @export
as.logical.lazytorch_tensor <- function(x, ...) as.logical(read_values(x))

#' @export
as.vector.lazytorch_tensor <- function(x, mode = "any") as.vector(read_values(x), mode)

#' @export
as.matrix.lazytorch_tensor <- function(x, ...) as.matrix(as.array(x))

#' Change a tensor's type or device
#'
#' `float()` and `lt_float()` give float32, `lt_double()` float64, `lt_long()` int64, `lt_int()`
#' int32 and `lt_bool()` bool. Fractions are cut off, towards zero.
#'
#' @param x A tensor.
#' @param dtype A type as in [tensor()], a device, or a tensor whose type and device to take.
#' @param device `"cpu"` or `"cuda"`. See [cuda_is_available()].
#' @return A tensor.
#' @examples
#' (tensor(1:4) > 2) %>% float() %>% mean()
#' tensor(1:4)$to("float64")
#' @export
lt_to <- function(x, dtype = NULL, device = NULL) {
  if (is_quantized(x) && (is.null(dtype) || is_device_name(dtype))) {
    return(with_integers(x, lt_to, dtype, device))
  }
  x <- as_tensor(x)
  if (is_device_name(dtype)) {
    return(lt_to(x, device = dtype))
  }
  if (is_tensor(dtype)) {
    return(lt_to(x, dtype$dtype, device %||% dtype$device))
  }
  if (!is.null(device) && check_device(device) != x$device) {
    x <- same_kind(native_move(x, device), x)
  }
  if (is.null(dtype) || check_dtype(dtype) == x$dtype) {
    return(x)
  }
  result <- op("cast", list(x), dtype = check_dtype(dtype))
  holds_ids <- grepl("int", result$dtype, fixed = TRUE)
  if (inherits(x, "TensorMask") && !holds_ids) result else same_kind(result, x)
}

#' @rdname lt_to
#' @export
lt_float <- function(x) lt_to(x, "float32")

#' @rdname lt_to
#' @export
float <- lt_float

#' @rdname lt_to
#' @export
lt_double <- function(x) lt_to(x, "float64")

#' @rdname lt_to
#' @export
lt_long <- function(x) lt_to(x, "int64")

#' @rdname lt_to
#' @export
lt_int <- function(x) lt_to(x, "int32")

#' @rdname lt_to
#' @export
lt_bool <- function(x) lt_to(x, "bool")

#' @rdname lt_to
#' @export
lt_cpu <- function(x) lt_to(x, device = "cpu")

#' @rdname lt_to
#' @export
lt_cuda <- function(x) lt_to(x, device = "cuda")
