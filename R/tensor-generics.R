#' R's generics on tensors
#'
#' Arithmetic, comparison and logic operators call the [functions of the same
#' meaning][tensor-binary], and so does `%*%` from R 4.3. The `Math` group (`sqrt()`, `log()`,
#' `round()`, `cumsum()` and so on), the `Summary` group (`sum()`, `max()`, `range()`, `any()` and
#' so on), `mean()`, `t()`, `aperm()`, `is.na()`, `is.nan()`, `is.finite()` and `is.infinite()`
#' keep R's meaning. All give tensors, so write `if (as.logical(all(x > 0)))` to branch on one.
#'
#' @examples
#' x <- tensor(c(1, 4, NaN))
#' sqrt(x) + 1
#' sum(x, na.rm = TRUE)
#' @name tensor-generics
NULL

utils::globalVariables(".Generic")

#' @export
Ops.lazytorch_tensor <- function(e1, e2) {
  if (missing(e2)) lt_logical_not(e1) else checked_operator(.Generic, e1, e2)
}

# R finds a method for one operator in half the time that it takes for the group. Each R call in
# here, even of the generated wrapper, would cost as much as building the node.
arithmetic <- function(generic) {
  force(generic)
  function(e1, e2) {
    if (missing(e2)) {
      return(if (generic == "-") lt_neg(e1) else e1)
    }
    result <- .Call(`_lazytorch_native_arithmetic`, generic, e1, e2)
    if (is.null(result)) checked_operator(generic, e1, e2) else result
  }
}

#' @export
`+.lazytorch_tensor` <- arithmetic("+")

#' @export
`-.lazytorch_tensor` <- arithmetic("-")

#' @export
`*.lazytorch_tensor` <- arithmetic("*")

#' @export
`/.lazytorch_tensor` <- arithmetic("/")

checked_operator <- function(generic, e1, e2) {
  operation <- switch(generic,
    `+` = lt_add,
    `-` = lt_sub,
    `*` = lt_mul,
    `/` = lt_div,
    `^` = lt_pow,
    `%%` = lt_remainder,
    `%/%` = lt_floor_divide,
    `==` = lt_eq,
    `!=` = lt_ne,
    `<` = lt_lt,
    `<=` = lt_le,
    `>` = lt_gt,
    `>=` = lt_ge,
    `&` = lt_logical_and,
    `|` = lt_logical_or
  )
  operation(e1, e2)
}

#' @rawNamespace if (getRversion() >= "4.3.0") S3method("%*%", lazytorch_tensor, lt_matmul)
NULL

# All the elements, the first axis fastest.
in_r_order <- function(x) if (x$ndim == 1L) x else lt_flatten(aperm(x))

signed_gamma <- function(x) {
  size <- lt_exp(lt_lgamma(x))
  value <- lt_where(x < 0 & lt_floor(x) %% 2 == 1, -size, size)
  lt_where(x <= 0 & x == lt_floor(x), NaN, value)
}

significant <- function(x, digits = 6) {
  leading <- lt_floor(lt_log10(lt_where(x == 0 | !lt_isfinite(x), 1, lt_abs(x))$double()))
  scale <- 10^(check_whole(digits, min = 1) - 1 - leading)
  lt_to(lt_round(x * scale) / scale, x$dtype)
}

#' @export
Math.lazytorch_tensor <- function(x, ...) {
  logarithm <- function(base) lt_log(x) / log(check_number(base, min = 0))
  rounded <- function(digits = 0) lt_round(x, digits)
  switch(.Generic,
    ceiling = lt_ceil(x),
    round = rounded(...),
    signif = significant(x, ...),
    log = if (...length() == 0L) lt_log(x) else logarithm(...),
    gamma = signed_gamma(x),
    cospi = lt_cos(x * pi),
    sinpi = lt_sin(x * pi),
    tanpi = lt_tan(x * pi),
    cumsum = ,
    cumprod = ,
    cummax = ,
    cummin = op(.Generic, list(in_r_order(x)), dim = 0),
    op(.Generic, list(x))
  )
}

without_nan <- function(x, drop) {
  if (check_flag(drop, "na.rm") && is_floating(x)) {
    if (x$ndim == 0L) x <- lt_flatten(x)
    x <- x[!lt_isnan(x)]
  }
  x
}

#' @export
Summary.lazytorch_tensor <- function(..., na.rm = FALSE) { # nolint: object_name_linter.
  parts <- lapply(list(...), function(x) without_nan(as_tensor(as_operand(x, ..1, "...")), na.rm))
  x <- if (length(parts) == 1L) parts[[1]] else lt_cat(lapply(parts, lt_flatten))
  switch(.Generic,
    range = lt_stack(list(lt_amin(x), lt_amax(x))),
    max = lt_amax(x),
    min = lt_amin(x),
    reduce(.Generic, x, NULL, FALSE)
  )
}

#' @export
mean.lazytorch_tensor <- function(x, ..., na.rm = FALSE) { # nolint: object_name_linter.
  check_no_dots(...)
  lt_mean(without_nan(x, na.rm))
}

#' @export
t.lazytorch_tensor <- function(x) if (x$ndim < 2L) lt_reshape(x, 1, length(x)) else lt_t(x)

#' @export
aperm.lazytorch_tensor <- function(a, perm = NULL, ...) {
  lt_permute(a, check_wholes(perm %||% rev(seq_len(a$ndim)), min = 1, arg = "perm") - 1L)
}

#' @export
is.na.lazytorch_tensor <- function(x) lt_isnan(x)

#' @export
is.nan.lazytorch_tensor <- function(x) lt_isnan(x)

#' @export
is.finite.lazytorch_tensor <- function(x) lt_isfinite(x)

#' @export
is.infinite.lazytorch_tensor <- function(x) lt_isinf(x)

#' @export
anyNA.lazytorch_tensor <- function(x, recursive = FALSE) lt_any(lt_isnan(x))$item()
