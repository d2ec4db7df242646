# Distributions of covariance and correlation matrices.

# The Wishart log density, from the log determinant of the value and a factor of it.
wishart_log_density <- function(self, log_det, factor, times = 1) {
  (self$df - self$size - 1) / 2 * log_det - times * self$squared_lengths(transposed(factor)) / 2 -
    self$log_total
}

#' @rdname distr-multivariate
#' @export
distr_wishart <- distr_family(
  "wishart",
  c(list(df = function(size) constraint_interval(size - 1, closed = FALSE)), covariance_parameters),
  constraint_positive_definite(),
  defaults = one_covariance, float64 = TRUE,
  derived = c(covariance_forms, list(
    size = function(given) given_size(given),
    # Those of the gamma variables on the diagonal of Bartlett's triangle.
    shapes = function(df, size) (lt_unsqueeze(df, -1) - as.array(seq_len(size) - 1)) / 2,
    log_total = function(df, size, shapes, half_log_det) {
      df * (half_log_det + size / 2 * log(2)) + lt_sum(lt_lgamma(shapes), -1) +
        size * (size - 1) / 4 * log(pi)
    },
    mean_log_det = function(size, shapes, half_log_det) {
      lt_sum(lt_digamma(shapes), -1) + size * log(2) + 2 * half_log_det
    }
  )),
  event_shape = function(size) c(size, size),
  log_prob = function(self, value) {
    factor <- cholesky_of(value)
    wishart_log_density(self, 2 * log_det_of_lower(factor), factor)
  },
  rsample = function(self, shape, size, shapes, scale_tril) {
    diagonal <- sqrt(2) * lt_exp(variates(self, c(shape, size), "gamma_log", shapes) / 2)
    below <- lower_triangle(normal_noise(self, c(shape, size, size)), -1)
    x <- times_own_transpose(exact_product(scale_tril, below + diagonal_matrix(diagonal)))
    # By a few roundings, so that a nearly singular draw stays positive definite.
    lt_where(is_diagonal(x), x * (1 + 4 * size * precision_of(self[[".result"]])), x)
  },
  mean = function(df, covariance_matrix) with_last_axes(df, 2L) * covariance_matrix,
  variance = function(df, covariance_matrix) {
    variances <- diagonal_of(covariance_matrix)
    with_last_axes(df, 2L) * (covariance_matrix^2 + outer_product(variances, variances))
  },
  mode = function(df, size, covariance_matrix) {
    excess <- with_last_axes(df, 2L) - (size + 1)
    lt_where(excess > 0, excess * covariance_matrix, NaN)
  },
  entropy = function(df, size, log_total, mean_log_det) {
    log_total - (df - size - 1) / 2 * mean_log_det + df * size / 2
  }
)

#' @rdname distr-multivariate
#' @export
distr_lkj_cholesky <- distr_family(
  "lkj_cholesky",
  list(dim = whole_setting(2), concentration = constraint_positive()),
  constraint_corr_cholesky(),
  defaults = list(concentration = 1), float64 = TRUE,
  # Each partial correlation is a symmetric beta variable on -1 to 1, with its column's shape.
  derived = list(shapes = function(dim, concentration) {
    lt_unsqueeze(concentration, -1) + as.array((dim - 1 - seq_len(dim - 1)) / 2)
  }),
  event_shape = function(dim) c(dim, dim),
  log_prob = function(value, dim, shapes) {
    log_diagonal <- lt_log(lt_narrow(diagonal_of(value), -1, 1, dim - 1))
    column_lengths <- as.array(dim - seq_len(dim - 1))
    lt_sum((2 * shapes - 2) * log_diagonal - log_beta(shapes, 0.5) * column_lengths, -1)
  },
  rsample = function(self, shape, dim, shapes) {
    each <- lt_index_select(shapes, -1, cells_below_diagonal(dim) %% dim)
    logits <- beta_logit_variates(self, c(shape, last_length(each)), each, each)
    factor <- correlation_factor(logits / 2)
    lt_where(is_diagonal(factor), positive_shares(self, factor), factor)
  }
)
