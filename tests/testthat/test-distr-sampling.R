reference <- distribution_fixture()

# About 130 tests are made, on fixed seeds.
expect_fits <- function(p_value, label) expect_gt(p_value, 1e-4, label = label)

uniformity <- function(u) suppressWarnings(stats::ks.test(u, "punif")$p.value)

# A count's cumulative probability is uniform once it is spread over the count's own mass.
spread_areas <- function(area, mass) area - stats::runif(length(area)) * mass

test_that("draws of one number fit their family's cumulative probabilities", {
  set.seed(1)
  for (case in Filter(function(case) length(case$event_shape) == 0L, reference$cases)) {
    d <- case_distribution(case)
    x <- d$sample(4000)
    areas <- if_defined(as.array(d$cdf(x)))
    if (is.null(areas)) {
      expect_match(case$code, "von_mises")
      next
    }
    if (d$support$discrete) areas <- spread_areas(areas, exp(as.array(d$log_prob(x))))
    expect_fits(min(apply(areas, 2, uniformity)), case$code)
  }
})

test_that("each method of drawing fits R's probabilities, from tiny parameters to huge ones", {
  set.seed(2)
  n <- 5000
  for (size in c(0.02, 1, 23, 25, 1e3, 1e12)) {
    x <- as.double(distr_gamma(f64(size), 1)$sample(n))
    expect_fits(uniformity(stats::pgamma(x, size)), paste("gamma", size))
    k <- as.double(distr_poisson(f64(size))$sample(n))
    expect_fits(uniformity(spread_areas(stats::ppois(k, size), stats::dpois(k, size))), size)
    for (p in c(1e-3, 0.5, 0.97)) {
      trials <- ceiling(size * 2)
      k <- as.double(distr_binomial(trials, f64(p))$sample(n))
      areas <- spread_areas(stats::pbinom(k, trials, p), stats::dbinom(k, trials, p))
      expect_fits(uniformity(areas), paste("binomial", trials, p))
    }
  }
  angles <- seq(-pi, pi, length.out = 20001)
  for (concentration in c(1e-3, 0.4, 0.6, 30, 1e4)) {
    areas <- cumsum(exp(concentration * (cos(angles - 2) - 1)))
    x <- as.double(distr_von_mises(f64(2), concentration)$sample(n))
    expect_fits(uniformity(stats::approx(angles, areas / max(areas), x)$y), concentration)
  }
})

test_that("draws of counts over classes fit their masses", {
  set.seed(3)
  for (case in Filter(
    function(case) grepl("^distr_(one_hot|multinomial)", case$code), reference$cases
  )) {
    d <- case_distribution(case)
    x <- as.array(d$sample(4000))[, 2, ]
    keys <- drop(x %*% c(1, 10, 100))
    seen <- x[match(sort(unique(keys)), keys), ]
    masses <- exp(as.array(d$log_prob(f64(seen)$unsqueeze(1))))[, 2]
    expect_gt(sum(masses), 0.99)
    test <- suppressWarnings(stats::chisq.test(table(keys), p = masses, rescale.p = TRUE))
    expect_fits(test$p.value, case$code)
  }
  weights <- c(0, 1:9, 0, 3, 0)
  drawn <- tabulate(as.integer(distr_categorical(weights)$sample(20000)) + 1, 13)
  counted <- as.double(distr_multinomial(20000, weights)$sample())
  for (counts in list(drawn, counted)) {
    expect_identical(sum(counts[weights == 0]) + 0, 0)
    expect_fits(
      stats::chisq.test(counts[weights > 0], p = weights[weights > 0] / 48)$p.value, "classes"
    )
  }
})

test_that("draws of vectors and matrices fit their families' definitions", {
  set.seed(4)
  n <- 4000
  sigma <- rbind(c(2, 0.6, -0.4), c(0.6, 1, 0.3), c(-0.4, 0.3, 1.5))
  factor <- rbind(c(1, 0), c(0.5, -1), c(0.3, 0.8))
  draw <- function(d) as.array(d$sample(n))
  chi_squared <- function(x, sigma) stats::pchisq(stats::mahalanobis(x, 1:3, sigma), 3)
  a <- c(0.05, 2, 5)
  shares <- draw(distr_dirichlet(f64(a)))
  sticks <- draw(distr_logistic_normal(f64(c(1, -1)), 0.5))
  relaxed <- draw(distr_relaxed_one_hot_categorical(0.7, f64(c(1, 2, 5))))
  wisharts <- matrix(draw(distr_wishart(3.5, f64(sigma))), n)
  factors <- distr_lkj_cholesky(4, f64(1.5))$sample(n)
  correlations <- as.array(times_own_transpose(factors))
  v <- c(1, -2, 0.5)
  mixture <- distr_mixture_same_family(
    distr_categorical(c(1, 3)), distr_independent(distr_normal(f64(rbind(0:1, 4:5)), 1), 1)
  )
  sums <- rowSums(draw(mixture))
  areas <- list(
    normal = chi_squared(draw(distr_multivariate_normal(f64(1:3), sigma)), sigma),
    precision = chi_squared(draw(distr_multivariate_normal(f64(1:3), NULL, sigma)), solve(sigma)),
    low_rank = chi_squared(
      draw(distr_low_rank_multivariate_normal(f64(1:3), factor, a)), tcrossprod(factor) + diag(a)
    ),
    dirichlet = stats::pbeta(shares[, 1], a[[1]], 7),
    dirichlet_rest = stats::pbeta(shares[, 2] / (shares[, 2] + shares[, 3]), 2, 5),
    logistic_first = stats::pnorm(stats::qlogis(sticks[, 1]) + log(2), 1, 0.5),
    logistic_second = stats::pnorm(log(sticks[, 2] / sticks[, 3]), -1, 0.5),
    relaxed = stats::plogis(0.7 * log(relaxed[, 3] / relaxed[, 2]), log(5 / 2)),
    wishart = stats::pchisq(wisharts %*% c(v %o% v) / drop(v %*% sigma %*% v), 3.5),
    lkj_first = stats::pbeta((correlations[, 2, 1] + 1) / 2, 2.5, 2.5),
    lkj_last = stats::pbeta((correlations[, 4, 3] + 1) / 2, 2.5, 2.5),
    mixture = stats::pnorm(sums, 1, sqrt(2)) / 4 + stats::pnorm(sums, 9, sqrt(2)) * 3 / 4
  )
  for (name in names(areas)) expect_fits(uniformity(areas[[name]]), name)
})

test_that("every family's draws follow set.seed(), at any thread count, and pass its own checks", {
  for (case in reference$cases) {
    d <- case_distribution(case, case_inputs(case, dtype = "float32"))
    draw <- function(threads, seed = 5) {
      former <- lt_set_num_threads(threads)
      on.exit(lt_set_num_threads(former))
      withr::with_seed(seed, d$sample(300))$eval()
    }
    x <- draw(1)
    expect_equal(as.double(draw(2)), as.double(x), tolerance = 1e-6, label = case$code)
    expect_false(identical(as.double(draw(1, seed = 6)), as.double(x)), label = case$code)
    expect_true(all(is.finite(d$log_prob(x)))$item(), label = case$code)
  }
})

test_that("draws stay inside the support where float32 would round them out", {
  set.seed(6)
  awkward <- list(
    distr_gamma(1e-3, 1), distr_beta(0.01, 0.01), distr_dirichlet(rep(1e-3, 4)),
    distr_relaxed_bernoulli(0.01, 0.5), distr_relaxed_one_hot_categorical(0.01, c(1, 0, 1)),
    distr_wishart(2.1, diag(3)), distr_lkj_cholesky(3, 0.01), distr_logistic_normal(0, 100),
    distr_transformed(distr_normal(0, 30), transform_tanh())
  )
  for (d in awkward) {
    expect_true(all(is.finite(d$log_prob(d$sample(2000))))$item(), label = format(d))
  }
})

test_that("only rsample() carries a gradient", {
  probs <- f64(c(0.2, 0.8), requires_grad = TRUE)
  expect_false(distr_normal(probs, 1)$sample()$requires_grad)
  expect_error(distr_poisson(probs)$rsample(), "No gradient", class = "lazytorch_error_value")
  hot <- distr_one_hot_categorical_straight_through(logits = log(probs))$rsample()
  expect_identical(sort(as.double(hot)), c(0, 1))
  hot[1]$backward()
  expect_each_close(probs$grad, c(0.8, -0.2))
})
