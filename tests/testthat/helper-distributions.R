# The distributions of tools/fixtures/distributions.py: at least one case for every family.

distribution_state <- new.env()

distribution_fixture <- function() {
  distribution_state$fixture <- distribution_state$fixture %||% fixture("distributions")
}

stored_values <- function(stored) as.double(unlist(stored$values))

stored_shape <- function(stored) c(integer(), unlist(stored))

stored_tensor <- function(stored, values = stored_values(stored), dtype = "float64") {
  flat <- tensor(as.array(values), dtype, device = default_device())
  flat$reshape(stored_shape(stored$shape))$eval()
}

case_inputs <- function(case, ...) {
  stats::setNames(lapply(case$inputs, stored_tensor, ...), letters[seq_along(case$inputs)])
}

case_distribution <- function(case, inputs = case_inputs(case)) {
  eval(str2lang(case$code), inputs, environment(distr_family))
}

# What `code` gives, or NULL if the distribution does not define that.
if_defined <- function(code) {
  tryCatch(code, lazytorch_error_value = function(error) {
    if (!grepl("does not define|rise or fall", conditionMessage(error))) stop(error)
  })
}

# Each value is within `tolerance` of its own size, or of `floor` if that is larger. What is not
# finite must be the same.
expect_each_close <- function(actual, expected, tolerance = 1e-8, floor = 0, label = "values") {
  actual <- if (is_tensor(actual)) row_major(actual) else actual
  same <- length(actual) == length(expected) && all(is.na(actual) == is.na(expected))
  errors <- if (same) abs(actual - expected) / pmax(abs(expected), floor) else Inf
  if (same) errors[is.na(expected) | actual == expected] <- 0
  worst <- which.max(replace(errors, is.na(errors), Inf))
  expect(
    isTRUE(all(errors <= tolerance)),
    sprintf("%s: element %d is %.15g, not %.15g.", label, worst, actual[worst], expected[worst])
  )
}

f64 <- function(x, ...) tensor(x, "float64", ...)

# Random-graph makers for the operations that distributions brought. See helper-random-makers.R.
plus_number <- function(x, number) both(lt_add, "add.Scalar", x, number)

times_number <- function(x, number) both(lt_mul, "mul.Scalar", x, number)

eager_minus <- function(a, b) aten("sub.Tensor", a, b)

eager_log_beta <- function(a, b) {
  both_gammas <- aten("add.Tensor", aten("lgamma", a), aten("lgamma", b))
  eager_minus(both_gammas, aten("lgamma", aten("add.Tensor", a, b)))
}

eager_log_power <- function(shape, log_x) aten("mul.Tensor", aten("sub.Scalar", shape, 1), log_x)

distribution_makers <- list(
  special_unary = function(graph, x) {
    name <- one_of(c("erfc", "erfinv", "ndtri", "i0e", "i1e"))
    x <- times_number(positive(x), 0.6)
    pair(op(name, list(x$ours)), aten(paste0("special_", name), x$eager))
  },
  log_density = function(graph, x) {
    a <- times_number(positive(partner(graph, x)), one_of(c(1, 12)))
    b <- times_number(positive(x), one_of(c(1, 12)))
    logs <- lapply(c(1, -1), function(sign) same_name("log_sigmoid", times_number(x, sign)))
    switch(sample.int(3L, 1L),
      pair(log_beta(a$ours, b$ours), eager_log_beta(a$eager, b$eager)),
      pair(gamma_log_density(a$ours, b$ours), eager_minus(
        eager_log_power(a$eager, aten("log", b$eager)),
        aten("add.Tensor", b$eager, aten("lgamma", a$eager))
      )),
      pair(beta_log_density(a$ours, b$ours, logs[[1]]$ours, logs[[2]]$ours), eager_minus(
        aten(
          "add.Tensor", eager_log_power(a$eager, logs[[1]]$eager),
          eager_log_power(b$eager, logs[[2]]$eager)
        ),
        eager_log_beta(a$eager, b$eager)
      ))
    )
  },
  normal_density = function(graph, x) {
    loc <- partner(graph, x)
    scale <- positive(one_of(list(x, loc, known(0.7, integer()))))
    z <- aten("div.Tensor", eager_minus(x$eager, loc$eager), scale$eager)
    pair(normal_log_density(x$ours, loc$ours, scale$ours), eager_minus(
      aten("mul.Scalar", aten("square", z), -0.5),
      aten("add.Scalar", aten("log", scale$eager), log(2 * pi) / 2)
    ))
  },
  # LibTorch has no incomplete beta function, but with a second shape of 1 it is a power.
  tail_area = function(graph, x) {
    a <- positive(partner(graph, x))
    p <- times_number(positive(x), 0.6)
    shape <- known(2.5, integer())
    switch(sample.int(3L, 1L),
      pair(
        special_function("gamma_lower", shape$ours, p$ours), aten("igamma", shape$eager, p$eager)
      ),
      pair(
        special_function("beta_lower", a$ours, 1, logit_of(p$ours)),
        aten("pow.Tensor_Tensor", p$eager, a$eager)
      ),
      pair(
        lt_sigmoid(special_function("beta_logit_quantile", a$ours, 1, p$ours)),
        aten("pow.Tensor_Tensor", p$eager, aten("reciprocal", a$eager))
      )
    )
  },
  # The draws that the whole batch gives are data to LibTorch.
  variates = function(graph, x) {
    seed <- sample.int(1e6, 1L)
    rates <- known(stats::runif(length(x$ours), 0, 50), x$ours$shape)$ours
    draw <- function(rates) withr::with_seed(seed, distr_poisson(rates)$sample() / 50)
    drawn <- known(row_major(draw(rates)), x$ours$shape)
    times(x, pair(draw(rates + 0 * lt_detach(x$ours)), drawn$eager))
  },
  triangular = function(graph, x) {
    if (x$ours$ndim < 2L || last_length(x$ours) > 12L) {
      return(NULL)
    }
    n <- last_length(x$ours)
    x <- same_name("tanh", x)
    square <- same_name("matmul", same_name("transpose", x, -1, -2, overload = ".int"), x)
    matrix <- plus(square, known(diag(n), c(n, n)))
    factor <- pair(cholesky_of(matrix$ours), aten("linalg_cholesky", matrix$eager))
    switch(sample.int(3L, 1L),
      factor,
      pair(inverse_of_lower(factor$ours), aten("linalg_inv", factor$eager)),
      pair(lower_triangle(square$ours, -1), aten("tril", square$eager, -1))
    )
  },
  checked = function(graph, x) {
    bound <- plus_number(positive(partner(graph, x)), 1)
    within <- distr_uniform(-bound$ours, bound$ours)$cdf(lt_tanh(x$ours))
    ratio <- aten("div.Tensor", aten("tanh", x$eager), bound$eager)
    pair(2 * within - 1, ratio)
  }
)
