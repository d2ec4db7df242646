#' Constraints on parameters and values
#'
#' These say what the parameters and the support of a [distr_family()] may hold. `NA` and `NaN`
#' meet none of them, and nor do infinities.
#'
#' A sum that should be 1 may be off by `4 * eps + eps^0.75 * sqrt(n)`, for `n` entries of a type
#' with the precision `eps`. In float32 that is 1.2e-5 for 3 entries and 4.1e-4 for 4,096. Half
#' precision takes the second term from float32. The same goes for a matrix's symmetry.
#'
#' @param lower,upper Numbers, or tensors such as another parameter.
#' @param closed Whether the bounds themselves are allowed: one flag, or one for each.
#' @param base A constraint.
#' @param n How many more axes, from the last, make up one event.
#' @param description One string, to follow "must be" in an error.
#' @param test A function of a tensor. It gives a bool tensor with one element for each event.
#' @param event_dim How many axes, from the last, make up one event.
#' @return A constraint.
#' @examples
#' constraint_interval(0, 1, closed = c(TRUE, FALSE))
#' constraint_independent(constraint_positive(), 1)
#' constraint_custom("even", function(x) x %% 2 == 0)
#' @name distr-constraints
NULL

# `tests(x, precision, ends)` gives a list of value_test()s. `precision` is the type that `x` came
# in, and `ends` allows the bounds of an interval even if it is open. A constraint `varies` if it
# has tensors for bounds.
new_constraint <- function(description, tests, event_dim = 0L, discrete = FALSE, varies = FALSE,
                           lower = NULL, upper = NULL) {
  structure(class = "lazytorch_constraint", list(
    description = description, tests = tests, event_dim = event_dim, discrete = discrete,
    varies = varies, lower = lower, upper = upper
  ))
}

# `x` must lie in the `range` of ops/validation.h, or else `ok` must be true throughout. An error
# says what it `must` do, and what was `found`, with an element of `x`. The last `axes` of the test
# lie within one event.
value_test <- function(x, must, range = NULL, ok = NULL, found = "it is", unit = "values",
                       axes = 0L) {
  list(x = x, must = must, range = range, ok = ok, found = found, unit = unit, axes = axes)
}

interval_constraint <- function(description, lower, upper, closed, whole = FALSE) {
  varies <- !c(is.numeric(lower), is.numeric(upper))
  bounds <- c(if (varies[[1]]) -Inf else lower, if (varies[[2]]) Inf else upper)
  must <- paste("be", description)
  tests <- function(x, precision, ends = FALSE) {
    if (ends) closed <- c(TRUE, TRUE)
    fixed <- value_test(x, must, c(bounds, ends | (closed & !varies), whole))
    if (!any(varies)) {
      return(list(fixed))
    }
    list(fixed, value_test(x, must, ok = is_between(x, lower, upper, closed)))
  }
  new_constraint(description, tests, 0L, whole, any(varies), lower, upper)
}

is_between <- function(x, lower, upper, closed) {
  (if (closed[[1]]) x >= lower else x > lower) & (if (closed[[2]]) x <= upper else x < upper)
}

# Whether each event of `x` meets the constraint.
meets_constraint <- function(constraint, x, precision, ends = FALSE) {
  Reduce(`&`, lapply(constraint$tests(x, precision, ends), function(test) {
    range <- test$range
    ok <- test$ok %||% is_between(test$x, range[[1]], range[[2]], range[3:4] == 1)
    if (!is.null(range) && range[[5]] == 1) ok <- ok & test$x == lt_floor(test$x)
    if (test$axes > 0L) lt_all(ok, -seq_len(test$axes)) else ok
  }))
}

# `labels` name the bounds that are tensors.
bounded_constraint <- function(lower, upper, closed, whole, labels) {
  bounds <- list(lower = lower, upper = upper)
  words <- character()
  for (i in 1:2) {
    if (inherits(bounds[[i]], "lazytorch_tensor")) {
      bound <- paste0("`", labels[[i]], "`")
    } else {
      bound <- bounds[[i]] <- check_number(bounds[[i]], finite = FALSE, arg = names(bounds)[[i]])
      closed[[i]] <- closed[[i]] && is.finite(bound)
      if (!is.finite(bound)) next
    }
    relation <- if (closed[[i]]) c("at least", "at most") else c("greater than", "less than")
    words <- c(words, paste(relation[[i]], bound))
  }
  kind <- if (whole) "a whole number" else if (length(words) < 2L) "finite"
  description <- paste(c(kind, words), collapse = " and ")
  interval_constraint(description, bounds$lower, bounds$upper, closed, whole)
}

#' @rdname distr-constraints
#' @export
constraint_interval <- function(lower = -Inf, upper = Inf, closed = TRUE) {
  if (!is.logical(closed) || !length(closed) %in% 1:2 || anyNA(closed)) {
    stop_argument(closed, "closed", "one or two flags")
  }
  labels <- list(substitute(lower), substitute(upper))
  bounded_constraint(lower, upper, rep_len(closed, 2L), FALSE, lapply(labels, call_text))
}

#' @rdname distr-constraints
#' @export
constraint_integer <- function(lower = 0, upper = Inf) {
  labels <- list(substitute(lower), substitute(upper))
  bounded_constraint(lower, upper, c(TRUE, TRUE), TRUE, lapply(labels, call_text))
}

#' @rdname distr-constraints
#' @export
constraint_real <- function() constraint_interval()

#' @rdname distr-constraints
#' @export
constraint_positive <- function() {
  interval_constraint("positive and finite", 0, Inf, c(FALSE, FALSE))
}

#' @rdname distr-constraints
#' @export
constraint_nonnegative <- function() constraint_interval(0)

#' @rdname distr-constraints
#' @export
constraint_independent <- function(base, n) {
  check_constraint(base)
  n <- check_whole(n, min = 0)
  if (n == 0L) {
    return(base)
  }
  tests <- function(x, precision, ends = FALSE) tests_within(base$tests(x, precision, ends), n)
  new_constraint(base$description, tests, base$event_dim + n, base$discrete, base$varies)
}

tests_within <- function(tests, axes) {
  lapply(tests, function(test) replace(test, "axes", test$axes + axes))
}

#' @rdname distr-constraints
#' @export
constraint_custom <- function(description, test, event_dim = 0) {
  must <- paste("be", check_string(description))
  check_function(test)
  event_dim <- check_whole(event_dim, min = 0)
  new_constraint(description, event_dim = event_dim, function(x, precision, ends = FALSE) {
    ok <- check_class(test(x), "lazytorch_tensor", "a bool tensor", "test()")
    c(
      tests_within(constraint_real()$tests(x, precision, ends), event_dim),
      list(if (event_dim == 0L) {
        value_test(x, must, ok = ok)
      } else {
        value_test(ok, must, ok = ok, found = NULL, unit = "events")
      })
    )
  })
}

check_constraint <- function(x, arg = rlang::caller_arg(x)) {
  check_class(x, "lazytorch_constraint", "a constraint, such as `constraint_real()`", arg)
}

#' @export
print.lazytorch_constraint <- function(x, ...) {
  cat("<constraint: ", x$description, ">\n", sep = "")
  invisible(x)
}

probability_constraint <- interval_constraint("a probability, from 0 to 1", 0, 1, c(TRUE, TRUE))

logit_constraint <- interval_constraint("a number", -Inf, Inf, c(TRUE, TRUE))
