# Constraints on vectors and matrices.

precision_of <- function(dtype) {
  switch(dtype,
    float64 = 2^-52,
    float16 = 2^-10,
    bfloat16 = 2^-7,
    2^-23
  )
}

sum_tolerance <- function(dtype, n) {
  eps <- precision_of(dtype)
  4 * eps + min(eps, 2^-23)^0.75 * sqrt(n)
}

# Each entry meets `entries`, and then the event passes what `tests(x, precision)` gives.
event_constraint <- function(description, entries, event_dim, tests) {
  each <- constraint_independent(entries, event_dim)
  all_tests <- function(x, precision, ends = FALSE) {
    c(each$tests(x, precision), tests(x, precision))
  }
  new_constraint(description, all_tests, event_dim, entries$discrete)
}

# Summed in float64, so that the check adds no error of its own.
sum_test <- function(x, must, range, ...) {
  value_test(lt_sum(lt_double(x), -1), must, c(range, 0), found = "the sum is", ...)
}

near_one <- function(x, precision) c(1 + c(-1, 1) * sum_tolerance(precision, last_length(x)), 1, 1)

simplex_of <- function(entries) {
  event_constraint("probabilities that sum to 1", entries, 1L, function(x, precision) {
    list(sum_test(x, "sum to 1 over its last axis", near_one(x, precision), unit = "vectors"))
  })
}

#' @rdname distr-constraints
#' @export
constraint_simplex <- function() simplex_of(constraint_nonnegative())

counts_constraint <- function(total, description = paste("counts that sum to", total)) {
  must <- paste("sum to", total, "over its last axis")
  event_constraint(description, constraint_integer(), 1L, function(x, precision) {
    list(sum_test(x, must, c(total, total, 1, 1), unit = "vectors"))
  })
}

weights_constraint <- function() {
  event_constraint("weights", constraint_nonnegative(), 1L, function(x, precision) {
    list(sum_test(x, "have a positive sum over its last axis", c(0, Inf, 0, 0), unit = "vectors"))
  })
}

log_weights_constraint <- function() {
  entries <- interval_constraint("finite or -Inf", -Inf, Inf, c(TRUE, FALSE))
  event_constraint("log weights", entries, 1L, function(x, precision) {
    list(value_test(
      lt_amax(x, -1), "have a finite entry along its last axis", c(-Inf, Inf, 0, 0, 0),
      found = "the largest is", unit = "vectors"
    ))
  })
}

matrix_constraint <- function(description, tests) {
  event_constraint(description, constraint_real(), 2L, tests)
}

triangle_tests <- function(x, precision) {
  list(
    value_test(x - lower_triangle(x), "be lower triangular", c(0, 0, 1, 1, 0), axes = 2L),
    value_test(x, "have a positive diagonal", ok = x > 0 | !is_diagonal(x), axes = 2L)
  )
}

#' @rdname distr-constraints
#' @export
constraint_lower_cholesky <- function() {
  matrix_constraint("lower triangular with a positive diagonal", triangle_tests)
}

#' @rdname distr-constraints
#' @export
constraint_corr_cholesky <- function() {
  matrix_constraint("the Cholesky factor of a correlation matrix", function(x, precision) {
    must <- "have rows whose squares sum to 1"
    rows <- sum_test(x^2, must, near_one(x, precision), unit = "rows", axes = 1L)
    c(triangle_tests(x, precision), list(rows))
  })
}

#' @rdname distr-constraints
#' @export
constraint_positive_definite <- function() {
  matrix_constraint("positive definite", function(x, precision) {
    sizes <- lt_sqrt(lt_abs(diagonal_of(x)))
    allowed <- sum_tolerance(precision, last_length(x)) * outer_product(sizes, sizes)
    factored <- lt_all(lt_isfinite(diagonal_of(cholesky_of(x))), -1)
    list(
      value_test(x, "be symmetric", ok = lt_abs(x - transposed(x)) <= allowed, axes = 2L),
      value_test(factored, "be positive definite", ok = factored, found = NULL, unit = "matrices")
    )
  })
}
