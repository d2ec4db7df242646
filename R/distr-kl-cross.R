# Divergences that are the cross entropy less the entropy. The mean of the log density of `q` needs
# only a few means under `p`, so one rule for `q` serves every `p` that has those.

gamma_families <- c("gamma", "chi2")

mean_of_log <- function(p) {
  switch(p$family,
    beta = lt_digamma(p$a) - lt_digamma(p$a + p$b),
    gamma = ,
    chi2 = lt_digamma(p$concentration) - lt_log(p$rate),
    inverse_gamma = lt_log(p$rate) - lt_digamma(p$concentration),
    exponential = -euler_constant - lt_log(p$rate),
    pareto = lt_log(p$scale) + 1 / p$alpha,
    weibull = lt_log(p$scale) - euler_constant / p$concentration,
    uniform = uniform_mean_of_log(p$low, p$high)
  )
}

uniform_mean_of_log <- function(low, high) {
  area <- function(x) times_log(x, safe_log(lt_relu(x)))
  (area(high) - area(low)) / (high - low) - 1
}

mean_of_log1m <- function(p) {
  if (p$family == "uniform") {
    return(uniform_mean_of_log(1 - p$high, 1 - p$low))
  }
  lt_digamma(p$b) - lt_digamma(p$a + p$b)
}

# The logarithm of the mean of exp(-x / scale).
log_mean_of_decay <- function(p, scale) {
  switch(p$family,
    normal = (p$scale / scale)^2 / 2 - p$loc / scale,
    gumbel = lt_lgamma(1 + p$scale / scale) - p$loc / scale,
    exponential = -lt_log1p(1 / (p$rate * scale)),
    gamma = ,
    chi2 = -p$concentration * lt_log1p(1 / (p$rate * scale)),
    uniform = lt_log(expm1_over((p$low - p$high) / scale)) - p$low / scale
  )
}

mean_distance <- function(p, from) {
  z <- (p$loc - from) / p$scale
  if (p$family == "laplace") {
    return(p$scale * (lt_abs(z) + lt_exp(-lt_abs(z))))
  }
  p$scale * (sqrt(2 / pi) * lt_exp(-z^2 / 2) + z * lt_erf(z / sqrt(2)))
}

register_cross <- function(p, q, mean_log_prob) {
  force(mean_log_prob)
  register_kl(p, q, function(p, q) {
    divergence <- -p$entropy() - mean_log_prob(p, q)
    if (!is_interval(q$support)) {
      return(divergence)
    }
    beyond <- p$support$lower < q$support$lower | p$support$upper > q$support$upper
    lt_where(as_tensor(beyond), Inf, divergence)
  })
}

register_cross(
  c(
    "beta", "continuous_bernoulli", "exponential", gamma_families, "gumbel", "laplace", "pareto",
    "uniform"
  ),
  "normal",
  function(p, q) {
    -(p$variance + (p$mean - q$loc)^2) / (2 * q$scale^2) - lt_log(q$scale) - log_root_two_pi
  }
)

register_cross(c("normal", "laplace"), "laplace", function(p, q) {
  -mean_distance(p, q$loc) / q$scale - lt_log(2 * q$scale)
})

register_cross(
  c("normal", "gumbel", "exponential", gamma_families, "uniform"), "gumbel",
  function(p, q) {
    (q$loc - p$mean) / q$scale - lt_exp(q$loc / q$scale + log_mean_of_decay(p, q$scale)) -
      lt_log(q$scale)
  }
)

register_cross(
  c("beta", "continuous_bernoulli", "exponential", gamma_families, "pareto", "uniform"),
  "exponential", function(p, q) lt_log(q$rate) - q$rate * p$mean
)

gamma_log_total <- function(q) lt_lgamma(q$concentration) - q$concentration * lt_log(q$rate)

register_cross(
  c("beta", "exponential", gamma_families, "pareto", "uniform"), gamma_families,
  function(p, q) (q$concentration - 1) * mean_of_log(p) - q$rate * p$mean - gamma_log_total(q)
)

register_cross("inverse_gamma", "inverse_gamma", function(p, q) {
  -(q$concentration + 1) * mean_of_log(p) - q$rate * p$concentration / p$rate - gamma_log_total(q)
})

register_cross(c("beta", "uniform"), "beta", function(p, q) {
  (q$a - 1) * mean_of_log(p) + (q$b - 1) * mean_of_log1m(p) - log_beta(q$a, q$b)
})

unit_families <- c("beta", "continuous_bernoulli", "uniform")

register_cross(unit_families, "continuous_bernoulli", function(p, q) q$tilt * p$mean - q$log_total)

register_cross(unit_families, "uniform", function(p, q) -lt_log(q$high - q$low))

register_cross(c("pareto", "uniform"), "pareto", function(p, q) {
  lt_log(q$alpha) + q$alpha * lt_log(q$scale) - (q$alpha + 1) * mean_of_log(p)
})

register_cross("weibull", "weibull", function(p, q) {
  k <- q$concentration
  hazard <- lt_exp(k * lt_log(p$scale / q$scale) + lt_lgamma(1 + k / p$concentration))
  lt_log(k) - k * lt_log(q$scale) + (k - 1) * mean_of_log(p) - hazard
})

register_cross("von_mises", "von_mises", function(p, q) {
  q$log_peak + q$concentration * (p$mean_cosine * lt_cos(p$loc - q$loc) - 1)
})

register_cross("geometric", "geometric", function(p, q) q$log_hit + times_log(p$mean, q$log_miss))

register_cross("bernoulli", "poisson", function(p, q) times_log(p$probs, safe_log(q$rate)) - q$rate)

register_cross("dirichlet", "dirichlet", function(p, q) {
  lt_sum((q$concentration - 1) * p$mean_log, -1) - dirichlet_log_total(q$concentration)
})

register_cross("wishart", "wishart", function(p, q) {
  wishart_log_density(q, p$mean_log_det, p$scale_tril, times = p$df)
})

# Whatever their parameters, `p` can take values that `q` cannot.
infinite_divergence <- function(p, q) Inf

register_kl(
  c("normal", "gumbel", "laplace"), c(unit_families, "exponential", gamma_families, "pareto"),
  infinite_divergence
)
register_kl(c("exponential", gamma_families, "pareto"), unit_families, infinite_divergence)
register_kl(
  c("beta", "continuous_bernoulli", "exponential", gamma_families), "pareto", infinite_divergence
)
register_kl("poisson", c("bernoulli", "binomial"), infinite_divergence)
