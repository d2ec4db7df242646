# Distributions over classes, which lie along the last axis.

class_parameters <- list(probs = weights_constraint(), logits = log_weights_constraint())

class_forms <- list(
  probs = function(given) {
    if (is.null(given$probs)) lt_softmax(given$logits, -1) else given$probs / given_total(given)
  },
  logits = function(given) {
    if (is.null(given$probs)) {
      return(lt_log_softmax(given$logits, -1))
    }
    safe_log(given$probs) - lt_log(given_total(given))
  },
  classes = function(given) last_length(given$probs %||% given$logits)
)

given_total <- function(given) lt_sum(given$probs, -1, keepdim = TRUE)

class_entropy <- function(probs, logits) -lt_sum(times_log(probs, logits), -1)

# Calls `look_up(table, x)` with the axes that only `x` has gathered into its last one, beside the
# classes of the table. So the table is never written out for each sample.
beside_classes <- function(table, x, look_up) {
  x <- broadcast_to(x, leading_axes(table$shape, 1L))
  rank <- table$ndim - 1L
  batch <- last_axes(x$shape, rank)
  samples <- prod(leading_axes(x$shape, rank))
  stacked <- lt_permute(lt_reshape(x, samples, batch), seq_len(rank), 0)
  found <- look_up(broadcast_to(table, c(batch, 1L)), stacked)
  lt_reshape(lt_permute(found, rank, seq_len(rank) - 1L), x$shape)
}

# The entries for the class ids in `value`. A bad id must not reach the kernel, or that would
# complain before the check that names it.
class_entries <- function(table, value) {
  ids <- lt_clamp(lt_long(value), 0, last_length(table) - 1)
  entries <- beside_classes(table, ids, function(table, ids) lt_gather(table, -1, ids))
  lt_where(ids == value, entries, -Inf)
}

# The last of these is exactly 1.
cumulative_probs <- function(probs) {
  sums <- lt_cumsum(lt_double(probs), -1)
  sums / lt_narrow(sums, -1, -1, 1)
}

# The first class whose cumulative probability reaches `p`, by bisection.
class_quantiles <- function(probs, p) {
  last <- last_length(probs) - 1
  beside_classes(cumulative_probs(lt_detach(probs)), lt_double(p), function(table, p) {
    found <- lt_long(p < 0)
    for (step in rev(2^seq_len(ceiling(log2(last + 1)))) / 2) {
      passed <- lt_gather(table, -1, lt_clamp(found + (step - 1), max = last)) < p
      found <- found + step * passed
    }
    found
  })
}

class_draws <- function(self, shape, probs) {
  class_quantiles(probs, uniform_noise(self, shape, "float64"))
}

#' @rdname distr-discrete
#' @export
distr_categorical <- distr_family(
  "categorical", class_parameters, function(classes) constraint_integer(0, classes - 1),
  defaults = probs_or_logits, derived = class_forms,
  log_prob = function(value, logits) class_entries(logits, value),
  cdf = function(value, probs) class_entries(cumulative_probs(probs), value),
  icdf = function(p, probs) class_quantiles(probs, p),
  sample = class_draws,
  mean = function() NaN,
  variance = function() NaN,
  mode = function(logits) lt_argmax(logits, -1),
  entropy = class_entropy,
  enumerate_support = function(classes) lt_arange(classes)
)

one_hot_like <- function(ids, probs) lt_to(lt_one_hot(ids, last_length(probs)), probs$dtype)

#' @rdname distr-discrete
#' @export
distr_one_hot_categorical <- distr_family(
  "one_hot_categorical", class_parameters, counts_constraint(1, "a single 1 among zeros"),
  defaults = probs_or_logits, derived = class_forms,
  event_shape = function(classes) classes,
  log_prob = function(value, logits) lt_sum(times_log(value, logits), -1),
  sample = function(self, shape, probs) one_hot_like(class_draws(self, shape, probs), probs),
  mean = function(probs) probs,
  variance = function(probs) probs * (1 - probs),
  mode = function(probs) one_hot_like(lt_argmax(probs, -1), probs),
  entropy = class_entropy,
  enumerate_support = function(classes, dtype) lt_eye(classes, dtype)
)

#' @rdname distr-discrete
#' @export
distr_one_hot_categorical_straight_through <- distr_family(
  "one_hot_categorical_straight_through",
  like = distr_one_hot_categorical,
  rsample = function(self, shape, probs) {
    one_hot_like(class_draws(self, shape, probs), probs) + (probs - lt_detach(probs))
  }
)

# Shares the count between the two halves of the classes, then within each half, and so on.
multinomial_draws <- function(self, shape, total_count, probs) {
  classes <- last_length(probs)
  levels <- ceiling(log2(classes))
  weights <- lt_pad(probs, c(0, 2^levels - classes))
  counts <- lt_full(c(shape, 1L), total_count, "float64", device = self$device)
  for (groups in 2^seq_len(levels) / 2) {
    halves <- lt_sum(lt_reshape(weights, leading_axes(probs$shape, 1L), groups, 2, -1), -1)
    first <- lt_select(halves, -1, 0)
    logit <- lt_where(first == 0, -Inf, lt_log(first / lt_select(halves, -1, 1)))
    taken <- variates(self, c(shape, groups), "binomial", counts, logit)
    counts <- lt_flatten(lt_stack(list(taken, counts - taken), -1), -2)
  }
  lt_narrow(counts, -1, 0, classes)
}

#' @rdname distr-discrete
#' @export
distr_multinomial <- distr_family(
  "multinomial",
  c(list(total_count = whole_setting(0)), class_parameters),
  function(total_count) counts_constraint(total_count),
  defaults = c(list(total_count = 1), probs_or_logits), derived = class_forms, float64 = TRUE,
  event_shape = function(classes) classes,
  log_prob = function(value, logits) {
    lt_lgamma(lt_sum(value, -1) + 1) + lt_sum(times_log(value, logits) - lt_lgamma(value + 1), -1)
  },
  sample = multinomial_draws,
  mean = function(total_count, probs) total_count * probs,
  variance = function(total_count, probs) total_count * probs * (1 - probs),
  # Each count by itself is binomial.
  entropy = function(total_count, probs, logits) {
    counts <- as_real(as.array(0:total_count), "float64")
    chances <- lt_unsqueeze(probs, -1)
    log_masses <- beta_log_density(
      counts + 1, total_count - counts + 1, safe_log(chances), safe_log1m(chances)
    )
    masses <- lt_exp(log_masses) / (total_count + 1)
    log_factorials <- lt_sum(masses * lt_lgamma(counts + 1), c(-1, -2))
    total_count * class_entropy(probs, logits) + log_factorials - lgamma(total_count + 1)
  }
)
