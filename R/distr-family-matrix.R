#' Distributions of vectors and matrices
#'
#' These have PyTorch's parameters, and the [methods of all distributions][distributions]. The last
#' axis of a vector, or the last two of a matrix, are the event's. All have `$rsample()`.
#'
#' * `distr_low_rank_multivariate_normal()` has the covariance
#'   `cov_factor %*% t(cov_factor) + diag(cov_diag)`, and never builds it to draw or to score.
#' * `distr_dirichlet()`, `distr_logistic_normal()` and `distr_relaxed_one_hot_categorical()` give
#'   probabilities that sum to 1. The second passes a normal vector through
#'   [transform_stick_breaking()], and so has one entry more than `loc`.
#' * `distr_wishart(df, covariance_matrix)` is that of [stats::rWishart()].
#' * `distr_lkj_cholesky()` gives the Cholesky factors of correlation matrices.
#'
#' @param loc Finite vectors.
#' @param covariance_matrix,precision_matrix,scale_tril One of the three: a positive definite
#'   matrix, its inverse, or its lower Cholesky factor. Each is also a field of the result.
#' @param cov_factor A matrix with a row for each entry of `loc`.
#' @param cov_diag,concentration,scale,temperature Positive.
#' @param df Above the matrices' size, less 1.
#' @param dim One whole number of at least 2: the matrices' size.
#' @inheritParams distr-discrete
#' @return A [distribution][distributions].
#' @examples
#' pair <- distr_multivariate_normal(c(0, 1), covariance_matrix = rbind(c(1, 0.8), c(0.8, 1)))
#' pair$log_prob(rbind(c(1, 2), c(1, 0)))
#' distr_dirichlet(c(1, 2, 7))$sample(2)
#' @name distr-multivariate
NULL

real_vectors <- constraint_independent(constraint_real(), 1)

covariance_parameters <- list(
  covariance_matrix = constraint_positive_definite(),
  precision_matrix = constraint_positive_definite(), scale_tril = constraint_lower_cholesky()
)

one_covariance <- list(covariance_matrix = NULL, precision_matrix = NULL, scale_tril = NULL)

covariance_forms <- list(
  covariance_matrix = function(given, self) {
    given$covariance_matrix %||% times_own_transpose(self$scale_tril)
  },
  precision_matrix = function(given, self) {
    given$precision_matrix %||% times_own_transpose(transposed(self$whitener))
  },
  scale_tril = function(given, self) {
    if (!is.null(given$precision_matrix)) {
      return(inverse_of_lower(self$whitener))
    }
    given$scale_tril %||% cholesky_of(given$covariance_matrix)
  },
  # The inverse of `scale_tril`. Factoring a precision from its last row back gives it directly.
  whitener = function(given, self) {
    if (is.null(given$precision_matrix)) {
      return(inverse_of_lower(self$scale_tril))
    }
    transposed(lt_flip(cholesky_of(lt_flip(given$precision_matrix, -1, -2)), -1, -2))
  },
  half_log_det = function(scale_tril) log_det_of_lower(scale_tril),
  # The sum of the squared Mahalanobis lengths of a matrix's rows.
  squared_lengths = function(whitener) {
    function(rows) sum_of_squares(exact_product(rows, transposed(whitener)))
  },
  precisions = function(whitener) lt_sum(whitener^2, -2)
)

given_size <- function(given, n = NULL) {
  arg <- intersect(names(one_covariance), names(given))
  check_square(given[[arg]], arg, n %||% last_length(given[[arg]]))
}

#' @rdname distr-multivariate
#' @export
distr_multivariate_normal <- distr_family(
  "multivariate_normal", c(list(loc = real_vectors), covariance_parameters), real_vectors,
  defaults = one_covariance, derived = covariance_forms,
  event_shape = function(loc, given) given_size(given, last_length(loc)),
  log_prob = function(value, loc, squared_lengths, half_log_det, event_shape) {
    squared_lengths(lt_unsqueeze(value - loc, -2)) * -0.5 -
      (half_log_det + event_shape * log_root_two_pi)
  },
  rsample = function(self, shape, loc, scale_tril, event_shape) {
    loc + rows_times(normal_noise(self, c(shape, event_shape)), transposed(scale_tril))
  },
  mean = function(loc) loc,
  variance = function(scale_tril) lt_sum(scale_tril^2, -1),
  mode = function(loc) loc,
  entropy = function(half_log_det, event_shape) half_log_det + event_shape * (log_root_two_pi + 0.5)
)

#' @rdname distr-multivariate
#' @export
distr_low_rank_multivariate_normal <- distr_family(
  "low_rank_multivariate_normal",
  list(
    loc = real_vectors, cov_factor = constraint_independent(constraint_real(), 2),
    cov_diag = constraint_independent(constraint_positive(), 1)
  ),
  like = distr_multivariate_normal, defaults = list(),
  # By Woodbury's identity, the precision is diag(1 / cov_diag) less `relief` times its transpose.
  derived = list(
    weighted = function(cov_factor, cov_diag) cov_factor / lt_unsqueeze(cov_diag, -1),
    capacitance_tril = function(cov_factor, weighted) {
      cholesky_of(exact_product(transposed(cov_factor), weighted) + is_diagonal(cov_factor))
    },
    relief = function(weighted, capacitance_tril) {
      exact_product(weighted, transposed(inverse_of_lower(capacitance_tril)))
    },
    half_log_det = function(cov_diag, capacitance_tril) {
      lt_sum(lt_log(cov_diag), -1) / 2 + log_det_of_lower(capacitance_tril)
    },
    squared_lengths = function(cov_diag, relief) {
      function(rows) {
        lt_sum(rows^2 / lt_unsqueeze(cov_diag, -2), c(-1, -2)) -
          sum_of_squares(exact_product(rows, relief))
      }
    },
    precisions = function(cov_diag, relief) 1 / cov_diag - lt_sum(relief^2, -1),
    covariance_matrix = function(cov_factor, cov_diag) {
      times_own_transpose(cov_factor) + diagonal_matrix(cov_diag)
    },
    precision_matrix = function(cov_diag, relief) {
      diagonal_matrix(1 / cov_diag) - times_own_transpose(relief)
    },
    scale_tril = function(covariance_matrix) cholesky_of(covariance_matrix)
  ),
  event_shape = function(loc, cov_factor, cov_diag) {
    sizes <- c(last_length(loc), lt_size(cov_factor, -2), last_length(cov_diag))
    if (any(sizes != sizes[[1]])) {
      stop_shape("{.arg loc}, the rows of {.arg cov_factor} and {.arg cov_diag} number {sizes}.")
    }
    sizes[[1]]
  },
  rsample = function(self, shape, loc, cov_factor, cov_diag, event_shape) {
    factors <- normal_noise(self, c(shape, last_length(cov_factor)))
    shared <- rows_times(factors, transposed(cov_factor))
    loc + shared + lt_sqrt(cov_diag) * normal_noise(self, c(shape, event_shape))
  },
  variance = function(cov_factor, cov_diag) lt_sum(cov_factor^2, -1) + cov_diag
)
