# Distributions of probability vectors.

dirichlet_log_total <- function(concentration) {
  lt_sum(lt_lgamma(concentration), -1) - lt_lgamma(lt_sum(concentration, -1))
}

# No share is 0 even in float32, where its logarithm would be needed next.
positive_shares <- function(self, x) lt_clamp(x, smallest_positive(self[[".result"]]))

#' @rdname distr-multivariate
#' @export
distr_dirichlet <- distr_family(
  "dirichlet", list(concentration = constraint_independent(constraint_positive(), 1)),
  constraint_simplex(),
  float64 = TRUE,
  derived = list(
    total = function(concentration) lt_sum(concentration, -1, keepdim = TRUE),
    mean_log = function(concentration, total) lt_digamma(concentration) - lt_digamma(total)
  ),
  event_shape = function(concentration) last_length(concentration),
  log_prob = function(value, concentration) {
    lt_sum(times_log(concentration - 1, safe_log(value)), -1) - dirichlet_log_total(concentration)
  },
  rsample = function(self, shape, concentration, event_shape) {
    log_sizes <- variates(self, c(shape, event_shape), "gamma_log", concentration)
    positive_shares(self, lt_softmax(log_sizes, -1))
  },
  mean = function(concentration, total) concentration / total,
  variance = function(concentration, total) {
    concentration * (total - concentration) / total^2 / (total + 1)
  },
  mode = function(concentration) {
    excess <- lt_relu(concentration - 1)
    excess / lt_sum(excess, -1, keepdim = TRUE)
  },
  entropy = function(concentration, mean_log) {
    dirichlet_log_total(concentration) - lt_sum((concentration - 1) * mean_log, -1)
  }
)

#' @rdname distr-multivariate
#' @export
distr_logistic_normal <- distr_family(
  "logistic_normal", location_and_scale, simplex_of(constraint_positive()),
  derived = list(normals = function(loc, scale) {
    broadcast_shapes(broadcast_shapes(loc$shape, scale$shape), 1L)
  }),
  event_shape = function(normals) last_axes(normals, 1L) + 1L,
  batch_shape = function(normals) leading_axes(normals, 1L),
  log_prob = function(value, loc, scale) {
    lt_sum(normal_log_density(unbroken_stick(value), loc, scale), -1) - lt_sum(lt_log(value), -1)
  },
  rsample = function(self, shape, loc, scale, event_shape) {
    x <- loc + scale * normal_noise(self, c(shape, event_shape - 1L))
    positive_shares(self, broken_stick(x))
  }
)

#' @rdname distr-multivariate
#' @export
distr_relaxed_one_hot_categorical <- distr_family(
  "relaxed_one_hot_categorical", c(list(temperature = constraint_positive()), class_parameters),
  simplex_of(constraint_positive()),
  defaults = probs_or_logits,
  derived = c(class_forms, list(tilt = function(logits, dtype) {
    lt_where(lt_isinf(logits), log(smallest_positive(dtype)), logits)
  })),
  event_shape = function(classes) classes,
  log_prob = function(value, temperature, tilt, classes) {
    scores <- lt_log_softmax(tilt - lt_unsqueeze(temperature, -1) * lt_log(value), -1)
    lt_sum(scores - lt_log(value), -1) + (classes - 1) * lt_log(temperature) + lgamma(classes)
  },
  rsample = function(self, shape, temperature, tilt, classes) {
    noise <- -lt_log(-lt_log(uniform_noise(self, c(shape, classes))))
    positive_shares(self, lt_softmax((tilt + noise) / lt_unsqueeze(temperature, -1), -1))
  }
)
