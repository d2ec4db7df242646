#' Continuous distributions
#'
#' These have PyTorch's parameters, and the [methods of all distributions][distributions]. All have
#' `$cdf()`, `$icdf()` and `$rsample()`, except `distr_von_mises()`, which is on a circle.
#'
#' | Family | In R's `stats` |
#' |---|---|
#' | `distr_normal(loc, scale)` | `dnorm(x, loc, scale)` |
#' | `distr_log_normal(loc, scale)` | `dlnorm(x, loc, scale)` |
#' | `distr_cauchy(loc, scale)` | `dcauchy(x, loc, scale)` |
#' | `distr_student_t(df)` | `dt(x, df)` |
#' | `distr_uniform(low, high)` | `dunif(x, low, high)` |
#' | `distr_exponential(rate)` | `dexp(x, rate)` |
#' | `distr_gamma(concentration, rate)` | `dgamma(x, concentration, rate)` |
#' | `distr_chi2(df)` | `dchisq(x, df)` |
#' | `distr_beta(concentration1, concentration0)` | `dbeta(x, concentration1, concentration0)` |
#' | `distr_fisher_snedecor(df1, df2)` | `df(x, df1, df2)` |
#' | `distr_weibull(scale, concentration)` | `dweibull(x, concentration, scale)` |
#'
#' `distr_gumbel()` is that of a maximum. `distr_pareto()` starts at `scale`.
#' `distr_relaxed_bernoulli()` and `distr_continuous_bernoulli()` lie between 0 and 1. The latter is
#' exact near `probs = 0.5`, and so has no use for PyTorch's `lims`.
#'
#' @param loc,low,high Finite. `high` must be above `low`.
#' @param scale,rate,df,df1,df2,alpha,concentration1,concentration0,temperature Positive.
#' @param concentration Positive, except in `distr_generalized_pareto()`, where it is the shape of
#'   the tail: 0 gives the exponential, and a negative one an upper bound.
#' @param probs,logits One of the two: a probability, or its log odds.
#' @param validate_args Whether to check arguments. `NULL` follows [set_default_validate_args()].
#' @return A [distribution][distributions].
#' @examples
#' distr_gamma(concentration = 2, rate = c(1, 10))$icdf(0.99)
#'
#' scale <- tensor(2, requires_grad = TRUE)
#' loss <- -mean(distr_laplace(0, scale)$log_prob(c(-1, 0.5, 4)))
#' loss$backward()
#' scale$grad
#' @name distr-continuous
NULL

location_and_scale <- list(loc = constraint_real(), scale = constraint_positive())

#' @rdname distr-continuous
#' @export
distr_normal <- distr_family(
  "normal", location_and_scale, constraint_real(),
  log_prob = function(value, loc, scale) normal_log_density(value, loc, scale),
  cdf = function(value, loc, scale) normal_area((value - loc) / scale),
  icdf = function(p, loc, scale) loc + scale * normal_quantile(p),
  rsample = function(self, shape, loc, scale) loc + scale * normal_noise(self, shape),
  mean = function(loc) loc,
  variance = function(scale) scale^2,
  mode = function(loc) loc,
  entropy = function(scale) lt_log(scale) + (log_root_two_pi + 0.5)
)

#' @rdname distr-continuous
#' @export
distr_laplace <- distr_family(
  "laplace", location_and_scale, constraint_real(),
  log_prob = function(value, loc, scale) -lt_abs(value - loc) / scale - lt_log(2 * scale),
  cdf = function(value, loc, scale) {
    z <- (value - loc) / scale
    tail <- lt_exp(lt_where(z < 0, z, -z)) / 2
    lt_where(z < 0, tail, 1 - tail)
  },
  icdf = function(p, loc, scale) {
    loc + scale * lt_where(p < 0.5, 1, -1) * lt_log(2 * nearer_tail(p))
  },
  mean = function(loc) loc,
  variance = function(scale) 2 * scale^2,
  mode = function(loc) loc,
  entropy = function(scale) 1 + lt_log(2 * scale)
)

#' @rdname distr-continuous
#' @export
distr_cauchy <- distr_family(
  "cauchy", location_and_scale, constraint_real(),
  log_prob = function(value, loc, scale) -log1p_square((value - loc) / scale) - lt_log(pi * scale),
  cdf = function(value, loc, scale) lt_atan2(scale, loc - value) / pi,
  icdf = function(p, loc, scale) loc + scale * sinpi(p - 0.5) / sinpi(nearer_tail(p)),
  mean = function() NaN,
  variance = function() Inf,
  mode = function(loc) loc,
  entropy = function(scale) lt_log(4 * pi * scale)
)

#' @rdname distr-continuous
#' @export
distr_gumbel <- distr_family(
  "gumbel", location_and_scale, constraint_real(),
  log_prob = function(value, loc, scale) {
    below <- (loc - value) / scale
    below - lt_exp(below) - lt_log(scale)
  },
  cdf = function(value, loc, scale) lt_exp(-lt_exp(lt_clamp((loc - value) / scale, max = 10))),
  icdf = function(p, loc, scale) loc - scale * lt_log(-lt_log(p)),
  mean = function(loc, scale) loc + euler_constant * scale,
  variance = function(scale) (pi * scale)^2 / 6,
  mode = function(loc) loc,
  entropy = function(scale) lt_log(scale) + (1 + euler_constant)
)

#' @rdname distr-continuous
#' @export
distr_student_t <- distr_family(
  "student_t", c(list(df = constraint_positive()), location_and_scale), constraint_real(),
  defaults = list(loc = 0, scale = 1), float64 = TRUE,
  derived = list(log_peak = function(df) -log_beta(df / 2, 0.5) - lt_log(df) / 2),
  log_prob = function(value, df, loc, scale, log_peak) {
    log_peak - lt_log(scale) - (df + 1) / 2 * log1p_square((value - loc) / scale / lt_sqrt(df))
  },
  # At the centre, both of these take their slopes from the density.
  cdf = function(value, df, loc, scale, log_peak) {
    z <- (value - loc) / scale
    logit <- lt_log(df) - 2 * lt_log(lt_abs(lt_where(z == 0, 1, z)))
    tail <- special_function("beta_lower", df / 2, 0.5, logit) / 2
    lt_where(z == 0, 0.5 + z * lt_exp(log_peak), lt_where(z < 0, tail, 1 - tail))
  },
  icdf = function(p, df, loc, scale, log_peak) {
    tails <- lt_where(p == 0.5, 0.5, 2 * nearer_tail(p))
    size <- lt_exp((lt_log(df) - special_function("beta_logit_quantile", df / 2, 0.5, tails)) / 2)
    loc + scale * lt_where(p == 0.5, (p - 0.5) / lt_exp(log_peak), lt_sign(p - 0.5) * size)
  },
  rsample = function(self, shape, df, loc, scale) {
    spread <- lt_exp((lt_log(df / 2) - variates(self, shape, "gamma_log", df / 2)) / 2)
    loc + scale * spread * normal_noise(self, shape)
  },
  mean = function(df, loc) lt_where(df > 1, loc, NaN),
  variance = function(df, scale) {
    lt_where(df > 2, scale^2 * df / (df - 2), lt_where(df > 1, Inf, NaN))
  },
  mode = function(loc) loc,
  entropy = function(df, scale, log_peak) {
    lt_log(scale) - log_peak + (df + 1) / 2 * (lt_digamma((df + 1) / 2) - lt_digamma(df / 2))
  }
)

#' @rdname distr-continuous
#' @export
distr_uniform <- distr_family(
  "uniform",
  list(low = constraint_real(), high = function(low) constraint_interval(low, closed = FALSE)),
  function(low, high) constraint_interval(low, high),
  log_prob = function(low, high) -lt_log(high - low),
  cdf = function(value, low, high) (value - low) / (high - low),
  icdf = function(p, low, high) low + p * (high - low),
  mean = function(low, high) (low + high) / 2,
  variance = function(low, high) (high - low)^2 / 12,
  mode = function() NaN,
  entropy = function(low, high) lt_log(high - low)
)

#' @rdname distr-continuous
#' @export
distr_von_mises <- distr_family(
  "von_mises", list(loc = constraint_real(), concentration = constraint_positive()),
  constraint_real(),
  float64 = TRUE,
  derived = list(
    log_peak = function(concentration) -lt_log(2 * pi * op("i0e", list(concentration))),
    mean_cosine = function(concentration) {
      op("i1e", list(concentration)) / op("i0e", list(concentration))
    }
  ),
  log_prob = function(value, loc, concentration, log_peak) {
    log_peak - 2 * concentration * lt_sin((value - loc) / 2)^2
  },
  sample = function(self, shape, loc, concentration) {
    (loc + variates(self, shape, "von_mises", concentration) + pi) %% (2 * pi) - pi
  },
  mean = function(loc) loc,
  variance = function(mean_cosine) 1 - mean_cosine,
  mode = function(loc) loc,
  entropy = function(concentration, log_peak, mean_cosine) {
    concentration * (1 - mean_cosine) - log_peak
  }
)
