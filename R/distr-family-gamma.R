# The gamma distribution and its kin.

shape_and_rate <- list(concentration = constraint_positive(), rate = constraint_positive())

#' @rdname distr-continuous
#' @export
distr_exponential <- distr_family(
  "exponential", list(rate = constraint_positive()), constraint_nonnegative(),
  log_prob = function(value, rate) lt_log(rate) - rate * value,
  cdf = function(value, rate) -lt_expm1(-rate * value),
  icdf = function(p, rate) -lt_log1p(-p) / rate,
  mean = function(rate) 1 / rate,
  variance = function(rate) 1 / rate^2,
  mode = function() 0,
  entropy = function(rate) 1 - lt_log(rate)
)

#' @rdname distr-continuous
#' @export
distr_gamma <- distr_family(
  "gamma", shape_and_rate, constraint_nonnegative(),
  float64 = TRUE,
  log_prob = function(value, concentration, rate) {
    gamma_log_density(concentration, rate * value) + lt_log(rate)
  },
  cdf = function(value, concentration, rate) {
    special_function("gamma_lower", concentration, rate * value)
  },
  icdf = function(p, concentration, rate) {
    lt_exp(special_function("gamma_log_quantile", concentration, p)) / rate
  },
  rsample = function(self, shape, concentration, rate) {
    lt_exp(variates(self, shape, "gamma_log", concentration)) / rate
  },
  mean = function(concentration, rate) concentration / rate,
  variance = function(concentration, rate) concentration / rate^2,
  mode = function(concentration, rate) lt_relu(concentration - 1) / rate,
  entropy = function(concentration, rate) {
    concentration + lt_lgamma(concentration) + (1 - concentration) * lt_digamma(concentration) -
      lt_log(rate)
  }
)

#' @rdname distr-continuous
#' @export
distr_chi2 <- distr_family(
  "chi2", list(df = constraint_positive()),
  derived = list(concentration = function(df) df / 2, rate = function(dtype) as_real(0.5, dtype)),
  like = distr_gamma
)

#' @rdname distr-continuous
#' @export
distr_inverse_gamma <- distr_family(
  "inverse_gamma", shape_and_rate, constraint_positive(),
  float64 = TRUE,
  log_prob = function(value, concentration, rate) {
    gamma_log_density(concentration, rate / value) + lt_log(rate) - 2 * lt_log(value)
  },
  cdf = function(value, concentration, rate) {
    special_function("gamma_upper", concentration, rate / value)
  },
  icdf = function(p, concentration, rate) {
    rate * lt_exp(-special_function("gamma_log_upper_quantile", concentration, p))
  },
  rsample = function(self, shape, concentration, rate) {
    rate * lt_exp(-variates(self, shape, "gamma_log", concentration))
  },
  mean = function(concentration, rate) lt_where(concentration > 1, rate / (concentration - 1), Inf),
  variance = function(concentration, rate) {
    lt_where(concentration > 2, (rate / (concentration - 1))^2 / (concentration - 2), Inf)
  },
  mode = function(concentration, rate) rate / (concentration + 1),
  entropy = function(concentration, rate) {
    concentration + lt_lgamma(concentration) - (1 + concentration) * lt_digamma(concentration) +
      lt_log(rate)
  }
)

# Draws of the logit of a beta variable.
beta_logit_variates <- function(self, shape, a, b) {
  variates(self, shape, "gamma_log", a) - variates(self, shape, "gamma_log", b)
}

#' @rdname distr-continuous
#' @export
distr_fisher_snedecor <- distr_family(
  "fisher_snedecor", list(df1 = constraint_positive(), df2 = constraint_positive()),
  constraint_positive(),
  float64 = TRUE,
  # value * df1 / df2 is the odds of a beta variable.
  log_prob = function(value, df1, df2) {
    logit <- lt_log(value) + lt_log(df1 / df2)
    log_x <- lt_log_sigmoid(logit)
    log_y <- lt_log_sigmoid(-logit)
    beta_log_density(df1 / 2, df2 / 2, log_x, log_y) + log_x + log_y - lt_log(value)
  },
  cdf = function(value, df1, df2) {
    special_function("beta_lower", df1 / 2, df2 / 2, lt_log(value) + lt_log(df1 / df2))
  },
  icdf = function(p, df1, df2) {
    df2 / df1 * lt_exp(special_function("beta_logit_quantile", df1 / 2, df2 / 2, p))
  },
  rsample = function(self, shape, df1, df2) {
    df2 / df1 * lt_exp(beta_logit_variates(self, shape, df1 / 2, df2 / 2))
  },
  mean = function(df2) lt_where(df2 > 2, df2 / (df2 - 2), NaN),
  variance = function(df1, df2) {
    lt_where(df2 > 4, 2 * (df2 / (df2 - 2))^2 * (df1 + df2 - 2) / (df1 * (df2 - 4)), NaN)
  },
  mode = function(df1, df2) lt_where(df1 > 2, (df1 - 2) / df1 * df2 / (df2 + 2), NaN),
  entropy = function(df1, df2) {
    a <- df1 / 2
    b <- df2 / 2
    lt_log(b / a) + log_beta(a, b) + (1 - a) * lt_digamma(a) - (1 + b) * lt_digamma(b) +
      (a + b) * lt_digamma(a + b)
  }
)
