#' Transforms of distributions
#'
#' These are PyTorch's, for [distr_transformed()]. A transform is a function of a tensor, with the
#' fields `$inv`, its inverse, and `$domain` and `$codomain`, which are
#' [constraints][distr-constraints]. `$log_abs_det_jacobian(x, y)` takes an input and its output.
#'
#' | Transform | From | To |
#' |---|---|---|
#' | `transform_affine()` | `x` | `loc + scale * x` |
#' | `transform_exp()`, `transform_softplus()`, `transform_abs()` | Numbers | Positive numbers |
#' | `transform_power()` | Positive numbers | `x^exponent` |
#' | `transform_sigmoid()`, `transform_tanh()` | Numbers | Between 0 and 1, or -1 and 1 |
#' | `transform_cumulative_distribution()` | A distribution's values | Between 0 and 1 |
#' | `transform_softmax()` | `n` numbers | `n` probabilities |
#' | `transform_stick_breaking()` | `n` numbers | `n + 1` probabilities |
#' | `transform_corr_cholesky()` | `n * (n - 1) / 2` numbers | A correlation matrix's factor |
#' | `transform_lower_cholesky()` | A matrix | Its lower triangle, with `exp()` of the diagonal |
#' | `transform_positive_definite()` | A matrix | That triangle times its transpose |
#'
#' `transform_abs()`, `transform_softmax()` and the last two are not one to one, so a distribution
#' made with them has no `$log_prob()`.
#'
#' `transform_compose()` applies several in turn, and with none is the identity. `transform_cat()`
#' and `transform_stack()` apply one to each part along an axis. `transform_independent()` takes
#' more axes as one event. `transform_custom()` makes your own, of one number at a time.
#'
#' @param loc,scale,exponent Tensors or numbers.
#' @param event_dim,reinterpreted_batch_ndims One whole number of axes, from the last.
#' @param distribution A continuous [distribution][distributions] with `$cdf()` and `$icdf()`.
#' @param in_shape,out_shape Whole numbers: the lengths of the last axes, before and after.
#' @param base_transform A transform.
#' @param parts A list of transforms.
#' @param tseq A list of transforms, each of one number at a time.
#' @param dim One negative axis. It counts from the end, since draws add axes at the front.
#' @param lengths Whole numbers: the length of each part along `dim`. By default they are 1.
#' @param forward,inverse Functions of a tensor.
#' @param log_abs_det_jacobian A function of an input and its output.
#' @param domain,codomain [Constraints][distr-constraints] on the inputs and the outputs.
#' @param sign 1 if `forward` rises, -1 if it falls, or `NULL`.
#' @return A transform.
#' @examples
#' squash <- transform_compose(list(transform_affine(0, 2), transform_sigmoid()))
#' y <- squash(c(-1, 0, 1))
#' squash$inv(y)
#'
#' sinh_transform <- transform_custom(sinh, asinh, function(x, y) log(cosh(x)), sign = 1)
#' distr_transformed(distr_normal(0, 1), sinh_transform)$log_prob(2)
#' @name distr-transforms
NULL

# `forward`, `inverse` and `log_det` take floating point tensors, and `sign` a type. `settings` are
# what sets it apart from others of its name: numbers, tensors, distributions and transforms.
distr_transform <- function(name, forward, inverse, log_det = NULL, domain = constraint_real(),
                            codomain = domain, sign = NULL, settings = list(),
                            forward_shape = identity, inverse_shape = forward_shape) {
  log_det <- log_det %||% function(x, y) {
    stop_value("{.fn transform_{name}} is not one to one, so it has no Jacobian's determinant.")
  }
  parts <- mget(names(formals()), environment())
  structure(function(x) forward(transform_input(x, parts)), class = "lazytorch_distr_transform")
}

is_distr_transform <- function(x) inherits(x, "lazytorch_distr_transform")

transform_parts <- function(transform) environment(transform)$parts

transform_input <- function(x, parts, domain = parts$domain) {
  tensors <- tensors_within(list(check_numeric(x), parts$settings))
  x <- as_real(x, common_dtype(tensors) %||% "float32")
  check_transform_rank(x$shape, domain)
  x
}

check_transform_rank <- function(shape, domain) {
  if (length(shape) < domain$event_dim) {
    stop_shape("This transform needs {domain$event_dim} ax{?is/es}, not {length(shape)}.")
  }
  shape
}

as_distr_transform <- function(x, arg = rlang::caller_arg(x)) {
  if (is_distr_transform(x)) x else transform_compose(check_distr_transforms(x, arg))
}

check_distr_transforms <- function(x, arg = rlang::caller_arg(x)) {
  if (!is.list(x) || !all(vapply(x, is_distr_transform, NA))) {
    stop_argument(x, arg, "a list of transforms")
  }
  unname(x)
}

# The parameters of a transform and of those inside it.
transform_parameters <- function(transform) {
  settings <- transform_parts(transform)$settings
  inner <- lapply(unname(Filter(is_distr_transform, settings)), transform_parameters)
  do.call(c, c(list(settings[names(settings) %in% c("loc", "scale", "exponent")]), inner))
}

transform_signature <- function(x) {
  if (!is_distr_transform(x)) {
    return(x)
  }
  parts <- transform_parts(x)
  list(parts$name, lapply(parts$settings, transform_signature))
}

# The log determinant for events of the last `joint` axes of `x`.
summed_log_det <- function(parts, x, y, joint) {
  own <- parts$domain$event_dim
  log_det <- as_real(parts$log_det(x, y), x$dtype)
  if (joint == own) {
    return(log_det)
  }
  sum_of_last(broadcast_to(log_det, leading_axes(x$shape, own)), joint - own)
}

inverse_transform <- function(transform) {
  parts <- transform_parts(transform)
  if (parts$name == "inverse") {
    return(parts$settings[[1]])
  }
  distr_transform(
    "inverse", parts$inverse, parts$forward, function(x, y) -parts$log_det(y, x), parts$codomain,
    parts$domain, parts$sign, list(transform), parts$inverse_shape, parts$forward_shape
  )
}

#' @export
`$.lazytorch_distr_transform` <- function(x, name) {
  parts <- transform_parts(x)
  switch(name,
    inv = inverse_transform(x),
    domain = ,
    codomain = parts[[name]],
    log_abs_det_jacobian = function(x, y) {
      x <- transform_input(x, parts)
      log_det <- parts$log_det(x, as_real(check_numeric(y), x$dtype))
      broadcast_to(as_real(log_det, x$dtype), leading_axes(x$shape, parts$domain$event_dim))
    },
    stop_value("A transform has no field or method {.field {name}}.")
  )
}

#' @export
format.lazytorch_distr_transform <- function(x, ...) {
  parts <- transform_parts(x)
  inner <- vapply(Filter(is_distr_transform, parts$settings), format, "")
  paste0(parts$name, "(", toString(inner), ")")
}

#' @export
print.lazytorch_distr_transform <- function(x, ...) {
  cat("<transform: ", format(x), ">\n", sep = "")
  invisible(x)
}
