reference <- distribution_fixture()

scaled_case <- function(case) {
  case_distribution(case, lapply(case_inputs(case), function(x) (0.9 * x)$eval()))
}

test_that("every pair that PyTorch knows has its divergence", {
  ps <- lapply(reference$cases, case_distribution)
  qs <- lapply(reference$cases, scaled_case)
  for (pair in reference$divergences) {
    label <- paste(reference$cases[[pair$p]]$code, "from", reference$cases[[pair$q]]$code)
    found <- kl_divergence(ps[[pair$p]], qs[[pair$q]])
    expect_identical(found$shape, stored_shape(pair$value$shape), label = label)
    expect_each_close(found, stored_values(pair$value), 1e-9, 1, label)
  }
})

test_that("the other closed forms agree with integrals, and have their gradients", {
  pairs <- alist(
    list(distr_weibull(a, 2), distr_weibull(2, 1.3), 0, Inf),
    list(distr_von_mises(a, 2), distr_von_mises(-1, a), -pi, pi),
    list(distr_uniform(a, 4), distr_pareto(1, a), a$item(), 4),
    list(distr_uniform(0.2, a), distr_uniform(0, 3), 0.2, a$item()),
    list(distr_pareto(a, 5), distr_pareto(1, 2), a$item(), Inf),
    list(distr_beta(a, 2), distr_uniform(-1, a), 0, 1),
    list(distr_continuous_bernoulli(logits = a), distr_uniform(0, 2), 0, 1),
    list(distr_gamma(a, 2), distr_gumbel(1, a), 0, Inf),
    list(distr_normal(a, 2), distr_laplace(0, a), -Inf, Inf)
  )
  for (code in pairs) {
    at <- function(a) eval(code, list(a = a))
    a <- f64(1.5, requires_grad = TRUE)
    both <- at(a)
    integrand <- function(x) {
      logs <- lapply(both[1:2], function(d) as.double(d$log_prob(f64(x))))
      ifelse(logs[[1]] < -700, 0, exp(logs[[1]]) * (logs[[1]] - logs[[2]]))
    }
    divergence <- kl_divergence(both[[1]], both[[2]])
    integral <- stats::integrate(integrand, both[[3]], both[[4]], rel.tol = 1e-9)$value
    expect_each_close(divergence, integral, 1e-7, label = deparse1(code))
    divergence$backward()
    moved <- function(h) do.call(kl_divergence, at(f64(1.5 + h))[1:2])$item()
    expect_each_close(a$grad, (moved(1e-6) - moved(-1e-6)) / 2e-6, 1e-6, 1, deparse1(code))
  }
})

test_that("the divergence of Wishart distributions is the mean over draws", {
  sigma <- f64(rbind(c(2, 0.5), c(0.5, 1)))
  p <- distr_wishart(5.5, sigma)
  q <- distr_wishart(4, precision_matrix = sigma)
  set.seed(1)
  x <- p$sample(20000)
  gaps <- as.double(p$log_prob(x) - q$log_prob(x))
  expect_lt(abs(kl_divergence(p, q)$item() - mean(gaps)), 4 * stats::sd(gaps) / sqrt(20000))
  expect_each_close(kl_divergence(p, p), 0, 1e-12, 1)
  single <- kl_divergence(distr_wishart(5, f64(matrix(2))), distr_wishart(3, matrix(1)))
  expect_each_close(single, kl_divergence(distr_gamma(f64(2.5), 1 / 4), distr_chi2(3))$item())
})

test_that("pairs with no closed form, or of other shapes, are classed errors", {
  normal <- distr_normal(0, 1)
  expect_identical(kl_divergence(distr_binomial(3, 0.5), distr_binomial(2, 0.5))$item(), Inf)
  values <- alist(
    kl_divergence(normal, 1), kl_divergence(normal, distr_cauchy(0, 1)),
    kl_divergence(distr_binomial(2, 0.5), distr_binomial(3, 0.5)), register_kl(1, "normal", sum),
    kl_divergence(distr_transformed(normal, transform_exp()), distr_transformed(normal, list()))
  )
  for (code in values) {
    expect_error(eval(code), class = "lazytorch_error_value", label = deparse1(code))
  }
  shapes <- alist(
    kl_divergence(distr_normal(1:2, 1), distr_normal(1:3, 1)),
    kl_divergence(distr_dirichlet(1:2), distr_dirichlet(1:3)),
    kl_divergence(distr_categorical(1:2), distr_categorical(as.array(1)))
  )
  for (code in shapes) {
    expect_error(eval(code), class = "lazytorch_error_shape", label = deparse1(code))
  }
})
