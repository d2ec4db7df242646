# Sizes, lifetimes and exceedances.

#' @rdname distr-continuous
#' @export
distr_log_normal <- distr_family(
  "log_normal", location_and_scale, constraint_positive(),
  log_prob = function(value, loc, scale) {
    log_value <- lt_log(value)
    normal_log_density(log_value, loc, scale) - log_value
  },
  cdf = function(value, loc, scale) normal_area((lt_log(value) - loc) / scale),
  icdf = function(p, loc, scale) lt_exp(loc + scale * normal_quantile(p)),
  rsample = function(self, shape, loc, scale) lt_exp(loc + scale * normal_noise(self, shape)),
  mean = function(loc, scale) lt_exp(loc + scale^2 / 2),
  variance = function(loc, scale) lt_expm1(scale^2) * lt_exp(2 * loc + scale^2),
  mode = function(loc, scale) lt_exp(loc - scale^2),
  entropy = function(loc, scale) loc + lt_log(scale) + (log_root_two_pi + 0.5)
)

#' @rdname distr-continuous
#' @export
distr_half_normal <- distr_family(
  "half_normal", list(scale = constraint_positive()), constraint_nonnegative(),
  log_prob = function(value, scale) (value / scale)^2 * -0.5 - lt_log(scale * sqrt(pi / 2)),
  cdf = function(value, scale) lt_erf(value / (scale * sqrt(2))),
  icdf = function(p, scale) {
    scale * lt_where(p < 0.5, sqrt(2) * op("erfinv", list(p)), -normal_quantile((1 - p) / 2))
  },
  rsample = function(self, shape, scale) scale * lt_abs(normal_noise(self, shape)),
  mean = function(scale) scale * sqrt(2 / pi),
  variance = function(scale) scale^2 * (1 - 2 / pi),
  mode = function() 0,
  entropy = function(scale) lt_log(scale * sqrt(pi / 2)) + 0.5
)

#' @rdname distr-continuous
#' @export
distr_half_cauchy <- distr_family(
  "half_cauchy", list(scale = constraint_positive()), constraint_nonnegative(),
  log_prob = function(value, scale) -log1p_square(value / scale) - lt_log(scale * (pi / 2)),
  cdf = function(value, scale) lt_atan2(value, scale) / (pi / 2),
  icdf = function(p, scale) scale * sinpi(p / 2) / sinpi((1 - p) / 2),
  mean = function() Inf,
  variance = function() Inf,
  mode = function() 0,
  entropy = function(scale) lt_log(2 * pi * scale)
)

#' @rdname distr-continuous
#' @export
distr_weibull <- distr_family(
  "weibull", list(scale = constraint_positive(), concentration = constraint_positive()),
  constraint_positive(),
  log_prob = function(value, scale, concentration) {
    log_hazard <- concentration * lt_log(value / scale)
    log_hazard - lt_exp(log_hazard) + lt_log(concentration) - lt_log(value)
  },
  cdf = function(value, scale, concentration) {
    -lt_expm1(-lt_exp(lt_clamp(concentration * lt_log(value / scale), max = 10)))
  },
  icdf = function(p, scale, concentration) scale * lt_exp(lt_log(-lt_log1p(-p)) / concentration),
  mean = function(scale, concentration) scale * lt_exp(lt_lgamma(1 + 1 / concentration)),
  variance = function(scale, concentration) {
    first <- 2 * lt_lgamma(1 + 1 / concentration)
    scale^2 * lt_exp(first) * lt_expm1(lt_lgamma(1 + 2 / concentration) - first)
  },
  mode = function(scale, concentration) scale * lt_relu(1 - 1 / concentration)^(1 / concentration),
  entropy = function(scale, concentration) {
    euler_constant * (1 - 1 / concentration) + lt_log(scale / concentration) + 1
  }
)

#' @rdname distr-continuous
#' @export
distr_pareto <- distr_family(
  "pareto", list(scale = constraint_positive(), alpha = constraint_positive()),
  function(scale) constraint_interval(scale),
  log_prob = function(value, scale, alpha) {
    lt_log(alpha / scale) - (alpha + 1) * lt_log1p((value - scale) / scale)
  },
  cdf = function(value, scale, alpha) -lt_expm1(-alpha * lt_log1p((value - scale) / scale)),
  icdf = function(p, scale, alpha) scale * lt_exp(-lt_log1p(-p) / alpha),
  mean = function(scale, alpha) lt_where(alpha > 1, scale * alpha / (alpha - 1), Inf),
  variance = function(scale, alpha) {
    lt_where(alpha > 2, (scale / (alpha - 1))^2 * alpha / (alpha - 2), Inf)
  },
  mode = function(scale) scale,
  entropy = function(scale, alpha) lt_log(scale / alpha) + 1 / alpha + 1
)

# The cumulative hazard of a generalized Pareto variable, `z` scales above its start.
pareto_hazard <- function(z, shape) z * log1p_over(lt_clamp(shape * z, -1))

#' @rdname distr-continuous
#' @export
distr_generalized_pareto <- distr_family(
  "generalized_pareto", c(location_and_scale, list(concentration = constraint_real())),
  function(loc, upper) {
    description <- "at least `loc`, and at most `loc - scale / concentration` if that lies above it"
    interval_constraint(description, loc, upper, c(TRUE, TRUE))
  },
  derived = list(upper = function(loc, scale, concentration) {
    ends <- concentration < 0
    lt_where(ends, loc - scale / lt_where(ends, concentration, -1), Inf)
  }),
  log_prob = function(value, loc, scale, concentration) {
    hazard <- pareto_hazard((value - loc) / scale, concentration)
    -times_log(1 + concentration, hazard) - lt_log(scale)
  },
  cdf = function(value, loc, scale, concentration) {
    -lt_expm1(-pareto_hazard((value - loc) / scale, concentration))
  },
  icdf = function(p, loc, scale, concentration) {
    hazard <- -lt_log1p(-p)
    loc + scale * hazard * expm1_over(concentration * hazard)
  },
  mean = function(loc, scale, concentration) {
    lt_where(concentration < 1, loc + scale / (1 - concentration), NaN)
  },
  variance = function(scale, concentration) {
    lt_where(concentration < 0.5, (scale / (1 - concentration))^2 / (1 - 2 * concentration), NaN)
  },
  mode = function(loc, concentration, upper) lt_where(concentration < -1, upper, loc),
  entropy = function(scale, concentration) lt_log(scale) + concentration + 1
)
