# Each family is ours with float64 parameters, beside R's of the same parameters.
in_stats <- function(name, make, ...) list(name = name, make = make, grid = expand.grid(...))

shapes <- c(0.01, 0.5, 1, 7.3, 300, 2e5, 3e6, 1e9)
chances <- c(1e-9, 0.02, 0.5, 0.85)

continuous <- list(
  in_stats("norm", distr_normal, c(0, 3), c(0.01, 2)),
  in_stats("lnorm", distr_log_normal, c(-1, 3), c(0.01, 2)),
  in_stats("cauchy", distr_cauchy, c(0, 3), c(0.01, 2)),
  in_stats("unif", distr_uniform, 0, c(0.01, 5)),
  in_stats("exp", distr_exponential, c(1e-3, 40)),
  in_stats("weibull", function(k, scale) distr_weibull(scale, k), c(0.3, 8), c(0.1, 5)),
  in_stats("gamma", distr_gamma, shapes, c(0.1, 3)),
  in_stats("chisq", distr_chi2, c(1, 4, 1000)),
  in_stats("t", distr_student_t, c(0.3, 1, 2, 4.5, 300, 2e5)),
  in_stats("beta", distr_beta, shapes[2:7], shapes[2:7]),
  in_stats("f", distr_fisher_snedecor, c(1, 5, 300), c(1, 7, 5e4))
)

discrete <- list(
  in_stats("pois", distr_poisson, c(1e-6, shapes)),
  in_stats("binom", distr_binomial, c(1, 12, 1e4, 1e9), chances),
  in_stats("geom", distr_geometric, chances[-1]),
  in_stats(
    "nbinom", function(n, p) distr_negative_binomial(n, 1 - p),
    c(0.3, 1, 40, 1e7), c(2^-6, 0.5, 0.875)
  )
)

levels <- c(1e-250, 1e-60, 1e-12, 1e-4, 0.02, 0.3, 0.4999, 0.7, 0.99, 1 - 1e-6, 1 - 1e-12)

# Gives each row of parameters with each level, and R's function of each kind on those.
crossed <- function(family) {
  grid <- unname(
    as.list(family$grid[rep(seq_len(nrow(family$grid)), length(levels)), , drop = FALSE])
  )
  list(
    p = rep(levels, each = nrow(family$grid)),
    ours = function(keep) do.call(family$make, lapply(grid, function(x) f64(x[keep]))),
    stats = function(kind, x, ...) {
      f <- get(paste0(kind, family$name), asNamespace("stats"))
      suppressWarnings(do.call(f, c(list(x), grid, list(...))))
    }
  )
}

test_that("continuous densities, probabilities and quantiles are R's, far into the tails", {
  for (family in continuous) {
    with <- crossed(family)
    # R's qf() loses small quantiles, and its qt() those of few degrees of freedom.
    x <- with$stats("q", with$p)
    keep <- is.finite(x) & abs(x) > 1e-290 & abs(x) < 1e150 & (family$name != "beta" | x < 1)
    d <- with$ours(keep)
    label <- family$name
    expect_each_close(d$log_prob(x[keep]), with$stats("d", x, log = TRUE)[keep], 1e-8, 1, label)
    expect_each_close(d$cdf(x[keep]), with$stats("p", x)[keep], 1e-8, 1e-300, label)

    # So a quantile is compared where R's own cumulative probability confirms it.
    tail <- ifelse(with$p < 0.5, with$stats("p", x), with$stats("p", x, lower.tail = FALSE))
    keep <- keep & (abs(tail / pmin(with$p, 1 - with$p) - 1) < 1e-9 | !label %in% c("f", "t"))
    expect_gt(mean(keep), 0.6, label = label)
    expect_each_close(with$ours(keep)$icdf(with$p[keep]), x[keep], 1e-8, 0, label)
  }
  small <- distr_fisher_snedecor(f64(3), 8)$icdf(levels[1:4])
  expect_each_close(stats::pf(as.double(small), 3, 8), levels[1:4])
})

test_that("discrete masses, probabilities and quantiles are R's, far into the tails", {
  for (family in discrete) {
    with <- crossed(family)
    x <- with$stats("q", with$p)
    d <- with$ours(TRUE)
    expect_each_close(d$log_prob(x), with$stats("d", x, log = TRUE), 1e-8, 1, family$name)
    expect_each_close(d$cdf(x), with$stats("p", x), 1e-8, 1e-300, family$name)
    expect_each_close(d$icdf(with$p), x, 1e-8, 0, family$name)
  }
  counts <- c(2, 0, 5)
  d <- distr_multinomial(7, f64(c(0.2, 0.1, 0.7)))
  expect_each_close(d$log_prob(counts), stats::dmultinom(counts, 7, c(0.2, 0.1, 0.7), log = TRUE))
})

test_that("the other families agree with mpmath, far into the tails", {
  for (case in distribution_fixture()$tails) {
    d <- eval(str2lang(case$code))
    expect_each_close(d$log_prob(f64(case$value)), case$log_prob, 1e-8, 1, case$code)
    expect_each_close(d$cdf(f64(case$value)), case$cdf, 1e-8, 0, case$code)
    expect_each_close(d$icdf(f64(case$cdf)), case$icdf, 1e-8, 0, case$code)
  }
})

test_that("the von Mises density agrees with R's Bessel functions", {
  k <- c(1e-6, 0.3, 4, 700, 5e4)
  d <- distr_von_mises(1, f64(k))
  scaled <- function(order) besselI(k, order, expon.scaled = TRUE)
  expect_each_close(d$log_prob(3), k * (cos(2) - 1) - log(2 * pi * scaled(0)))
  expect_each_close(d$variance, 1 - scaled(1) / scaled(0))
})

test_that("slopes in the shapes are right in each region of the incomplete functions", {
  for (a in c(0.05, 1, 4, 250, 3e6)) {
    step <- 1e-5 * min(a, sqrt(a))
    slope <- function(f) (f(a + step) - f(a - step)) / (2 * step)
    p <- c(1e-30, 1e-4, 0.4, 0.6, 0.9999)
    ours <- function(f) {
      shape <- f64(rep(a, length(p)), requires_grad = TRUE)
      sum(f(shape))$backward()
      shape$grad
    }
    p[[1]] <- if (a < 1) 1e-8 else p[[1]]
    x <- stats::qgamma(p, a)
    b <- 2 * a + 1
    y <- stats::qbeta(p, a, b)
    expect_each_close(
      ours(function(a) distr_gamma(a, 1)$cdf(x)), slope(function(a) stats::pgamma(x, a)), 1e-5
    )
    expect_each_close(
      ours(function(a) distr_gamma(a, 1)$icdf(p)), slope(function(a) stats::qgamma(p, a)), 1e-5
    )
    expect_each_close(
      ours(function(a) distr_beta(a, b)$cdf(y)), slope(function(a) stats::pbeta(y, a, b)), 1e-5
    )
    expect_each_close(
      ours(function(a) distr_beta(b, a)$icdf(p)), slope(function(a) stats::qbeta(p, b, a)), 1e-5,
      1e-5
    )
  }
})

test_that("no parameter makes an iteration run on", {
  wild <- c(NaN, -Inf, -1, 0, 1e-300, 0.5, 1e18, 1e300, Inf)
  grid <- lapply(expand.grid(wild, wild, wild), f64)
  inputs <- c(
    gamma_lower = 2, gamma_upper = 2, beta_lower = 3, gamma_log_quantile = 2,
    beta_logit_quantile = 3, poisson_entropy = 1, binomial_entropy = 2, poisson_quantile = 2,
    binomial_quantile = 3, negative_binomial_quantile = 3, gamma_log_variate = 2,
    poisson_variate = 2, binomial_variate = 3, von_mises_variate = 2
  )
  for (name in names(inputs)) {
    values <- as.double(do.call(special_function, c(name, unname(grid[seq_len(inputs[[name]])]))))
    expect_true(is.nan(values[[1]]), label = name)
  }
})
