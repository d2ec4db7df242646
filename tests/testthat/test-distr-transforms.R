reference <- distribution_fixture()

test_that("every transform has PyTorch's values, inverse and determinant", {
  for (case in reference$transforms) {
    transform <- eval(str2lang(case$code))
    x <- stored_tensor(case$input)
    y <- transform(x)
    results <- list(forward = y, inverse = transform$inv(y))
    if (is.null(case$results$log_det)) {
      expect_error(transform$log_abs_det_jacobian(x, y), "not one to one", label = case$code)
    } else {
      results$log_det <- transform$log_abs_det_jacobian(x, y)
      expect_close(transform$inv$log_abs_det_jacobian(y, x), -results$log_det, label = case$code)
    }
    for (name in names(results)) {
      expected <- case$results[[name]]
      expect_identical(results[[name]]$shape, stored_shape(expected$shape), label = case$code)
      expect_each_close(results[[name]], stored_values(expected), 1e-10, 1, paste(case$code, name))
    }
    expect_true(all(meets_constraint(transform$codomain, y, "float64"))$item(), label = case$code)
  }
})

test_that("transformed distributions are the families that they should be", {
  x <- f64(c(0.2, 1, 7))
  same <- list(
    list(distr_transformed(distr_normal(1, 2), transform_exp()), distr_log_normal(1, 2)),
    list(distr_transformed(distr_gamma(3, 2), transform_power(-1)), distr_inverse_gamma(3, 2)),
    list(
      distr_transformed(distr_exponential(1), transform_exp()$inv) |>
        distr_transformed(transform_affine(1, -2)),
      distr_gumbel(1, 2)
    ),
    list(
      distr_transformed(distr_uniform(0, 1), transform_cumulative_distribution(distr_chi2(3))$inv),
      distr_chi2(3)
    ),
    list(distr_transformed(distr_cauchy(0, 1), list()), distr_cauchy(0, 1)),
    list(
      distr_transformed(distr_normal(0, 1), transform_custom(exp, log, function(x, y) x, sign = 1)),
      distr_log_normal(0, 1)
    )
  )
  for (both in same) {
    expect_close(both[[1]]$log_prob(x), both[[2]]$log_prob(x), 1e-10)
    expect_close(both[[1]]$cdf(x), both[[2]]$cdf(x), 1e-10)
    expect_close(both[[1]]$icdf(x / 8), both[[2]]$icdf(x / 8), 1e-10)
  }
  doubled <- distr_transformed(distr_poisson(f64(3)), transform_affine(1, 2))
  expect_close(doubled$log_prob(5), stats::dpois(2, 3, log = TRUE))
})

test_that("a transform that widens the batch draws anew for each member", {
  d <- distr_transformed(distr_normal(0, 1), transform_affine(c(0, 0), 1))
  set.seed(1)
  expect_lt(abs(stats::cor(as.array(d$sample(1000)))[1, 2]), 0.15)
})

test_that("bad transforms are classed errors", {
  shapes <- alist(
    transform_corr_cholesky()(1:4), transform_stick_breaking()(1), transform_reshape(2, 3),
    transform_reshape(2, 2)(1:3), transform_cat(list(transform_exp()), -1, 2)(1:3),
    distr_transformed(distr_normal(0, 1), transform_softmax())
  )
  for (code in shapes) {
    expect_error(eval(code), class = "lazytorch_error_shape", label = deparse(code))
  }
  values <- alist(
    transform_compose(list(exp)), transform_affine("a", 1), transform_stack(
      list(transform_exp()), 0
    ),
    transform_cat(list(transform_softmax())), transform_exp()$nonsense,
    distr_transformed(distr_normal(0, 1), exp), transform_custom(exp, log, sum, sign = 2),
    distr_transformed(distr_normal(0, 1), transform_abs())$cdf(1)
  )
  for (code in values) {
    expect_error(eval(code), class = "lazytorch_error_value", label = deparse(code))
  }
})
