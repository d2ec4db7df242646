#' Quantized tensors
#'
#' A quantized tensor holds 8-bit integers `q`, which stand for `(q - zero_point) * scale`.
#' `lt_quantize()` divides by the scale in float32, rounds ties to even, adds the zero point, and
#' saturates at the ends of the type. `NaN` becomes the zero point. The result is the same for every
#' length, layout and device, and passes no gradient.
#'
#' [lt_leaky_relu()], `$to(device)` and `$eval()` keep a tensor quantized. With one scale, so do
#' `[` and the methods that only move elements, such as `$reshape()` and `$permute()`. Every other
#' function, and [as.array()][base::as.array], takes the dequantized values.
#'
#' @param x A tensor for `lt_quantize()`, and otherwise a quantized tensor. That has the fields
#'   `$shape`, `$ndim`, `$dtype`, `$device` and `$axis`, and these functions as methods.
#' @param scale A finite number above 0. With `axis`, one for each channel.
#' @param zero_point A whole number that `dtype` holds. With `axis`, one for each channel, or one
#'   for all.
#' @param dtype `"uint8"` or `"int8"`.
#' @param axis `NULL` for one scale, or the axis of the channels, counted from 0.
#' @return `lt_quantize()` gives a quantized tensor, `lt_dequantize()` a float32 tensor, and
#'   `lt_int_repr()` a tensor of the integers. `lt_q_scale()` and `lt_q_zero_point()` give R
#'   numbers.
#' @seealso [quantize()] for a whole learner.
#' @examples
#' q <- lt_quantize(c(-1, 0.25, 0.75, 100), scale = 0.5, zero_point = 10)
#' q$int_repr()
#' q$dequantize()
#' q$leaky_relu(0.5)
#' lt_quantize(diag(2), scale = c(0.1, 0.5), dtype = "int8", axis = 0)
#' @export
lt_quantize <- function(x, scale, zero_point = 0, dtype = "uint8", axis = NULL) {
  x <- as_tensor(x)
  check_choice(dtype, c("uint8", "int8"))
  if (is.null(axis)) {
    coding <- list(scale = check_scale(scale), zero_point = check_zero_point(zero_point, dtype))
  } else {
    position <- axis_position(axis, x$ndim)
    channels <- x$shape[[position]]
    zero_points <- for_channels(zero_point, c(1L, channels), check_zero_point, dtype)
    coding <- list(
      scale = as.double(for_channels(scale, channels, check_scale)),
      zero_point = rep_len(as.integer(zero_points), channels), axis = position - 1L
    )
  }
  new_quantized(coded_op("quantize", x, coding, dtype = dtype), coding)
}

# Not a list, which c() and unlist() would take apart.
new_quantized <- function(integers, coding) {
  parts <- rlang::new_environment(list(integers = integers, coding = coding))
  structure(parts, class = "lazytorch_quantized")
}

is_quantized <- function(x) inherits(x, "lazytorch_quantized")

check_quantized <- function(x, arg = rlang::caller_arg(x)) {
  check_class(x, "lazytorch_quantized", "a tensor from `lt_quantize()`", arg)
}

coding_of <- function(x) .subset2(check_quantized(x), "coding")

# The kernels take a scale as float32, where it must still be finite and above 0.
check_scale <- function(x, arg = rlang::caller_arg(x)) {
  value <- as_scalar(x)
  if (!is.numeric(value) || length(value) != 1L || !isTRUE(value >= 2^-126 && value <= 3.4e38)) {
    stop_argument(value, arg, "one finite number above 0, within the range of float32")
  }
  as.double(value)
}

check_zero_point <- function(x, dtype, arg = rlang::caller_arg(x)) {
  check_whole(x, if ("int8" %in% dtype) -128 else 0, if ("uint8" %in% dtype) 255 else 127, arg)
}

for_channels <- function(x, lengths, check, ..., arg = rlang::caller_arg(x)) {
  values <- if (is_tensor(x)) as.double(x) else x
  if (!length(values) %in% lengths || !is.vector(c(values))) {
    stop_argument(x, arg, paste("one number for each of the", utils::tail(lengths, 1), "channels"))
  }
  unlist(lapply(unname(values), check, ..., arg = arg))
}

coded_op <- function(name, x, coding, ...) {
  if (is.null(coding$axis)) {
    return(op(name, list(x), scale = coding$scale, zero_point = coding$zero_point, ...))
  }
  scales <- loose_tensor(as.array(coding$scale))
  zero_points <- loose_tensor(as.array(coding$zero_point), "int32")
  op(name, list(x, scales, zero_points), axis = coding$axis, ...)
}

#' @rdname lt_quantize
#' @export
lt_dequantize <- function(x) coded_op("dequantize", lt_int_repr(x), coding_of(x))

# A handle of its own, so that an in-place method cannot reach the quantized tensor.
#' @rdname lt_quantize
#' @export
lt_int_repr <- function(x) native_alias(.subset2(check_quantized(x), "integers"))

#' @rdname lt_quantize
#' @export
lt_q_scale <- function(x) coding_of(x)$scale

#' @rdname lt_quantize
#' @export
lt_q_zero_point <- function(x) coding_of(x)$zero_point

# `x` with the tensor function `f` applied to its integers.
with_integers <- function(x, f, ...) new_quantized(f(lt_int_repr(x), ...), coding_of(x))

has_one_scale <- function(x) is_quantized(x) && is.null(coding_of(x)$axis)

quantized_leaky_relu <- function(x, slope, scale, zero_point) {
  own <- coding_of(x)
  coding <- own
  if (!is.null(scale)) coding$scale <- check_scale(scale)
  if (!is.null(zero_point)) coding$zero_point <- check_zero_point(zero_point, x$dtype)
  if (!is.null(own$axis)) {
    axis <- if (is.null(scale) || is.null(zero_point)) own$axis
    scale <- rep_len(coding$scale, if (is.null(axis)) 1L else length(own$scale))
    y <- lt_leaky_relu(lt_dequantize(x), slope)
    return(lt_quantize(y, scale, coding$zero_point, x$dtype, axis))
  }
  integers <- op(
    "quantized_leaky_relu", list(lt_int_repr(x)),
    slope = slope, scale = c(own$scale, coding$scale),
    zero_point = c(own$zero_point, coding$zero_point)
  )
  new_quantized(integers, coding)
}

#' Leaky ReLU on a quantized tensor, as a layer
#'
#' It calls [lt_leaky_relu()]. As in PyTorch, the scale and the zero point come first, and are
#' buffers, so they are saved and loaded with the weights.
#'
#' @param scale,zero_point One number each, for the result, or `NULL` for the input's.
#' @param negative_slope One number.
#' @return A [module][Module()] that takes a [quantized tensor][lt_quantize()].
#' @examples
#' layer <- QuantizedLeakyReLU(scale = 0.25, zero_point = 8, negative_slope = 0.5)
#' layer(lt_quantize(c(-2, 0, 3), scale = 0.5, zero_point = 128))
#' @export
QuantizedLeakyReLU <- function(scale = NULL, zero_point = NULL, negative_slope = 0.01) {
  Module(
    scale = if (!is.null(scale)) tensor(check_scale(scale), "float64"),
    zero_point = if (!is.null(zero_point)) tensor(check_zero_point(zero_point, c("int8", "uint8"))),
    negative_slope = check_number(negative_slope),
    forward = forward_quantized_leaky_relu, name = "QuantizedLeakyReLU"
  )
}

forward_quantized_leaky_relu <- function(self, x) {
  lt_leaky_relu(check_quantized(x), self$negative_slope, self$scale, self$zero_point)
}
