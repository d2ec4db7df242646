#' Discrete distributions
#'
#' These have PyTorch's parameters, and the [methods of all distributions][distributions].
#' `$icdf(p)` gives the least value whose cumulative probability is at least `p`, as R does.
#'
#' | Family | In R's `stats` |
#' |---|---|
#' | `distr_bernoulli(probs)` | `dbinom(x, 1, probs)` |
#' | `distr_binomial(total_count, probs)` | `dbinom(x, total_count, probs)` |
#' | `distr_geometric(probs)` | `dgeom(x, probs)` |
#' | `distr_negative_binomial(total_count, probs)` | `dnbinom(x, total_count, 1 - probs)` |
#' | `distr_poisson(rate)` | `dpois(x, rate)` |
#' | `distr_multinomial(total_count, probs)` | `dmultinom(x, total_count, probs)` |
#'
#' In the categorical and multinomial families, the classes are along the last axis, so give a
#' model's scores as `scores$permute(0, 2, 3, 1)`. `distr_categorical()` draws int64 class ids,
#' which count from 0. The others draw floating point numbers. A draw by `$rsample()` from
#' `distr_one_hot_categorical_straight_through()` has the gradient of `probs`.
#'
#' @param probs,logits One of the two: a probability, or its log odds. Over classes, `probs` are
#'   weights, which are scaled to sum to 1, and `logits` are their logarithms.
#' @param total_count How many trials there are: for `distr_multinomial()`, one whole number. In
#'   `distr_negative_binomial()` it is how many failures end the count of successes, and may be a
#'   fraction.
#' @param rate At least 0.
#' @inheritParams distr-continuous
#' @return A [distribution][distributions].
#' @examples
#' distr_poisson(c(2, 20))$cdf(5)
#'
#' classes <- distr_categorical(logits = rbind(c(0, 0, 0), c(5, 0, -Inf)))
#' classes$entropy()
#' classes$log_prob(c(2, 0))
#' @name distr-discrete
NULL

probs_or_logits <- list(probs = NULL, logits = NULL)

chance_parameters <- list(probs = probability_constraint, logits = logit_constraint)

# Each form of a chance comes straight from the one that was given, so none loses a small number.
chance_forms <- list(
  probs = function(given) given$probs %||% lt_sigmoid(given$logits),
  logits = function(given) given$logits %||% logit_of(given$probs),
  misses = function(given) if (is.null(given$probs)) lt_sigmoid(-given$logits) else 1 - given$probs,
  log_hit = function(given) {
    if (is.null(given$probs)) lt_log_sigmoid(given$logits) else safe_log(given$probs)
  },
  log_miss = function(given) {
    if (is.null(given$probs)) lt_log_sigmoid(-given$logits) else safe_log1m(given$probs)
  }
)

#' @rdname distr-discrete
#' @export
distr_bernoulli <- distr_family(
  "bernoulli", chance_parameters, interval_constraint("0 or 1", 0, 1, c(TRUE, TRUE), TRUE),
  defaults = probs_or_logits, derived = chance_forms,
  log_prob = function(value, log_hit, log_miss) {
    times_log(value, log_hit) + times_log(1 - value, log_miss)
  },
  cdf = function(misses) misses,
  icdf = function(p, misses) lt_to(p > misses, p$dtype),
  sample = function(self, shape, probs) {
    lt_to(uniform_noise(self, shape, "float64") < lt_double(probs), probs$dtype)
  },
  mean = function(probs) probs,
  variance = function(probs, misses) probs * misses,
  mode = function(probs) lt_where(probs == 0.5, NaN, lt_round(probs)),
  entropy = function(probs, misses, log_hit, log_miss) {
    -times_log(probs, log_hit) - times_log(misses, log_miss)
  },
  enumerate_support = function(dtype) as_real(0:1, dtype)
)

#' @rdname distr-discrete
#' @export
distr_binomial <- distr_family(
  "binomial", c(list(total_count = constraint_integer()), chance_parameters),
  function(total_count) constraint_integer(0, total_count),
  defaults = c(list(total_count = 1), probs_or_logits), derived = chance_forms, float64 = TRUE,
  log_prob = function(value, total_count, log_hit, log_miss) {
    beta_log_density(value + 1, total_count - value + 1, log_hit, log_miss) - lt_log1p(total_count)
  },
  cdf = function(value, total_count, logits) {
    special_function("beta_lower", total_count - value, value + 1, -logits)
  },
  icdf = function(p, total_count, logits) {
    special_function("binomial_quantile", total_count, logits, p)
  },
  sample = function(self, shape, total_count, logits) {
    variates(self, shape, "binomial", total_count, logits)
  },
  mean = function(total_count, probs) total_count * probs,
  variance = function(total_count, probs, misses) total_count * probs * misses,
  mode = function(total_count, probs) lt_minimum(lt_floor((total_count + 1) * probs), total_count),
  entropy = function(total_count, logits) special_function("binomial_entropy", total_count, logits),
  enumerate_support = function(total_count) {
    counts <- unique(as.double(total_count))
    if (length(counts) != 1L) stop_value("The batch has more than one {.arg total_count}.")
    as_real(as.array(0:counts), "float64")
  }
)

#' @rdname distr-discrete
#' @export
distr_geometric <- distr_family(
  "geometric",
  list(
    probs = constraint_interval(0, 1, closed = c(FALSE, TRUE)),
    logits = interval_constraint("a number above -Inf", -Inf, Inf, c(FALSE, TRUE))
  ),
  constraint_integer(),
  defaults = probs_or_logits, derived = chance_forms, float64 = TRUE,
  log_prob = function(value, log_hit, log_miss) times_log(value, log_miss) + log_hit,
  cdf = function(value, log_miss) -lt_expm1((value + 1) * log_miss),
  icdf = function(p, log_miss) lt_relu(lt_ceil(lt_log1p(-p) / log_miss) - 1),
  mean = function(probs, misses) misses / probs,
  variance = function(probs, misses) misses / probs^2,
  mode = function() 0,
  entropy = function(probs, misses, log_hit, log_miss) {
    -times_log(misses, log_miss) / probs - log_hit
  }
)

#' @rdname distr-discrete
#' @export
distr_negative_binomial <- distr_family(
  "negative_binomial",
  list(
    total_count = constraint_nonnegative(),
    probs = constraint_interval(0, 1, closed = c(TRUE, FALSE)),
    logits = interval_constraint("finite or -Inf", -Inf, Inf, c(TRUE, FALSE))
  ),
  constraint_integer(),
  defaults = probs_or_logits, derived = chance_forms, float64 = TRUE,
  log_prob = function(value, total_count, log_hit, log_miss) {
    failures <- lt_where(total_count == 0, 1, total_count)
    usual <- beta_log_density(failures, value + 1, log_miss, log_hit) + log_miss -
      lt_log(failures + value)
    lt_where(total_count == 0, lt_where(value == 0, 0, -Inf), usual)
  },
  cdf = function(value, total_count, logits) {
    special_function("beta_lower", total_count, value + 1, -logits)
  },
  icdf = function(p, total_count, logits) {
    special_function("negative_binomial_quantile", total_count, logits, p)
  },
  sample = function(self, shape, total_count, logits) {
    rate <- lt_exp(variates(self, shape, "gamma_log", total_count) + logits)
    variates(self, shape, "poisson", rate)
  },
  mean = function(total_count, probs, misses) total_count * probs / misses,
  variance = function(total_count, probs, misses) total_count * probs / misses^2,
  mode = function(total_count, probs, misses) lt_relu(lt_floor((total_count - 1) * probs / misses))
)

#' @rdname distr-discrete
#' @export
distr_poisson <- distr_family(
  "poisson", list(rate = constraint_nonnegative()), constraint_integer(),
  float64 = TRUE,
  log_prob = function(value, rate) gamma_log_density(value + 1, rate),
  cdf = function(value, rate) special_function("gamma_upper", value + 1, rate),
  icdf = function(p, rate) special_function("poisson_quantile", rate, p),
  sample = function(self, shape, rate) variates(self, shape, "poisson", rate),
  mean = function(rate) rate,
  variance = function(rate) rate,
  mode = function(rate) lt_floor(rate),
  entropy = function(rate) special_function("poisson_entropy", rate)
)
