# Distributions between 0 and 1.

two_concentrations <- list(
  concentration1 = constraint_positive(), concentration0 = constraint_positive()
)

# `peak` is the mode if both concentrations are above 1. A flat or U-shaped density has none.
unit_mode <- function(a, b, peak) {
  at_end <- lt_where(a <= 1 & b >= 1 & a < b, 0, lt_where(b <= 1 & a >= 1 & b < a, 1, NaN))
  lt_where(a > 1 & b > 1, peak, at_end)
}

#' @rdname distr-continuous
#' @export
distr_beta <- distr_family(
  "beta", two_concentrations, constraint_interval(0, 1),
  float64 = TRUE,
  derived = list(
    a = function(concentration1) concentration1, b = function(concentration0) concentration0
  ),
  log_prob = function(value, a, b) beta_log_density(a, b, safe_log(value), safe_log1m(value)),
  cdf = function(value, a, b) special_function("beta_lower", a, b, logit_of(value)),
  icdf = function(p, a, b) lt_sigmoid(special_function("beta_logit_quantile", a, b, p)),
  rsample = function(self, shape, a, b) lt_sigmoid(beta_logit_variates(self, shape, a, b)),
  mean = function(a, b) a / (a + b),
  variance = function(a, b) a * b / (a + b)^2 / (a + b + 1),
  mode = function(a, b) unit_mode(a, b, (a - 1) / (a + b - 2)),
  entropy = function(a, b) {
    log_beta(a, b) - (a - 1) * lt_digamma(a) - (b - 1) * lt_digamma(b) +
      (a + b - 2) * lt_digamma(a + b)
  }
)

kumaraswamy_moment <- function(a, b, order) b * lt_exp(log_beta(1 + order / a, b))

#' @rdname distr-continuous
#' @export
distr_kumaraswamy <- distr_family(
  "kumaraswamy",
  like = distr_beta,
  log_prob = function(value, a, b) {
    log_value <- safe_log(value)
    lt_log(a * b) + times_log(a - 1, log_value) + times_log(b - 1, log1m_exp(a * log_value))
  },
  cdf = function(value, a, b) -lt_expm1(b * log1m_exp(a * lt_log(value))),
  icdf = function(p, a, b) lt_exp(log1m_exp(lt_log1p(-p) / b) / a),
  rsample = NULL,
  mean = function(a, b) kumaraswamy_moment(a, b, 1),
  variance = function(a, b) kumaraswamy_moment(a, b, 2) - kumaraswamy_moment(a, b, 1)^2,
  mode = function(a, b) unit_mode(a, b, ((a - 1) / (a * b - 1))^(1 / a)),
  entropy = function(a, b) {
    1 - 1 / b + (1 - 1 / a) * (lt_digamma(b + 1) + euler_constant) - lt_log(a * b)
  }
)

# A sigmoid's output can round to 0 or 1, where these families have no density. It then counts as
# the nearest chance that the type can tell from 1.
finite_logits <- function(logits) {
  lt_where(lt_isinf(logits), lt_sign(logits) * -log(precision_of(logits$dtype)), logits)
}

# The power series of log((exp(x) - 1) / x), from the Bernoulli numbers, and of its derivatives.
tilt_series <- function(derivative) {
  series <- c(0, 1 / 2, 1 / 24, 0, -1 / 2880, 0, 1 / 181440, 0, -1 / 9676800, 0, 1 / 479001600)
  for (i in seq_len(derivative)) series <- series[-1] * seq_along(series[-1])
  series
}

#' @rdname distr-continuous
#' @export
distr_continuous_bernoulli <- distr_family(
  "continuous_bernoulli", chance_parameters, constraint_interval(0, 1),
  defaults = probs_or_logits,
  # The density is exp(tilt * value - log_total).
  derived = c(chance_forms, list(
    tilt = function(logits) finite_logits(logits),
    log_total = function(tilt) {
      with_series(tilt, 0.25, tilt_series(0), function(x) {
        lt_relu(x) + lt_log(-lt_expm1(-lt_abs(x)) / lt_abs(x))
      })
    },
    centre = function(tilt) {
      with_series(tilt, 0.25, tilt_series(1), function(x) {
        lt_where(x > 0, 1, lt_exp(-lt_abs(x))) / lt_expm1(-lt_abs(x)) * -lt_sign(x) - 1 / x
      })
    }
  )),
  log_prob = function(value, tilt, log_total) tilt * value - log_total,
  cdf = function(value, tilt) {
    rise <- lt_where(tilt > 0, tilt, 0)
    fall <- tilt - 2 * rise
    lt_exp(rise * (value - 1)) * value * expm1_over(fall * value) / expm1_over(fall)
  },
  icdf = function(p, tilt) {
    steep <- lt_abs(tilt) > 1
    mild <- lt_where(steep, 0, tilt)
    size <- lt_where(steep, lt_abs(tilt), 1)
    # Each form is exact for a small quantile, and overflows at no tilt.
    log_gain <- lt_log(p) + size + log1m_exp(-size)
    rising <- -lt_log_sigmoid(-log_gain) / size
    falling <- -lt_log1p(p * lt_expm1(-size)) / size
    gentle <- p * expm1_over(mild) * log1p_over(p * lt_expm1(mild))
    lt_where(steep, lt_where(tilt > 0, rising, falling), gentle)
  },
  mean = function(centre) centre,
  variance = function(tilt) {
    with_series(tilt, 0.25, tilt_series(2), function(x) {
      1 / x^2 - lt_exp(-lt_abs(x)) / lt_expm1(-lt_abs(x))^2
    })
  },
  mode = function(tilt) lt_where(tilt == 0, NaN, (lt_sign(tilt) + 1) / 2),
  entropy = function(tilt, log_total, centre) log_total - tilt * centre
)

#' @rdname distr-continuous
#' @export
distr_relaxed_bernoulli <- distr_family(
  "relaxed_bernoulli", c(list(temperature = constraint_positive()), chance_parameters),
  constraint_interval(0, 1, closed = FALSE),
  defaults = probs_or_logits,
  derived = c(chance_forms, list(tilt = function(logits) finite_logits(logits))),
  log_prob = function(value, temperature, tilt) {
    z <- temperature * logit_of(value) - tilt
    lt_log(temperature) + lt_log_sigmoid(z) + lt_log_sigmoid(-z) - lt_log(value) - lt_log1p(-value)
  },
  cdf = function(value, temperature, tilt) lt_sigmoid(temperature * logit_of(value) - tilt),
  icdf = function(p, temperature, tilt) lt_sigmoid((logit_of(p) + tilt) / temperature)
)
