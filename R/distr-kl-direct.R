# Pairs that have a form of their own. The others are in distr-kl-cross.R.

log_ratio_term <- function(weight, log_p, log_q) times_log(weight, log_p - log_q)

chance_divergence <- function(p, q) {
  log_ratio_term(p$probs, p$log_hit, q$log_hit) + log_ratio_term(p$misses, p$log_miss, q$log_miss)
}

normal_divergence <- function(p, q, gap = p$loc - q$loc) {
  ratio <- p$scale / q$scale
  ((ratio - 1) * (ratio + 1) + (gap / q$scale)^2) / 2 - lt_log(ratio)
}

cauchy_divergence <- function(p, q, gap = p$loc - q$loc) {
  lt_log1p(((p$scale - q$scale)^2 + gap^2) / (4 * p$scale * q$scale))
}

register_kl("bernoulli", "bernoulli", chance_divergence)

register_kl("binomial", "binomial", function(p, q) {
  since <- native_next_serial()
  must <- "be at least that of `q`, for there to be a closed form"
  test <- value_test(p$total_count, must, ok = p$total_count >= q$total_count)
  subject <- "In kl_divergence(): the `total_count` of `p`"
  verdicts <- pending_verdicts(list(test), subject, quote(kl_divergence()), since)
  same <- times_log(p$total_count, chance_divergence(p, q))
  resting_on(lt_where(p$total_count > q$total_count, Inf, same), verdicts)
})

class_families <- c("one_hot_categorical", "one_hot_categorical_straight_through")

class_divergence <- function(p, q) {
  if (p$classes != q$classes) {
    stop_shape("{.arg p} has {p$classes} classes, but {.arg q} has {q$classes}.")
  }
  lt_sum(log_ratio_term(p$probs, p$logits, q$logits), -1)
}

register_kl("categorical", "categorical", class_divergence)
register_kl(class_families, class_families, class_divergence)

register_kl("poisson", "poisson", function(p, q) {
  log_ratio_term(p$rate, safe_log(p$rate), safe_log(q$rate)) - p$rate + q$rate
})

register_kl("normal", "normal", normal_divergence)
register_kl("log_normal", "log_normal", normal_divergence)
register_kl("half_normal", "half_normal", function(p, q) normal_divergence(p, q, 0))
register_kl("logistic_normal", "logistic_normal", function(p, q) {
  lt_sum(broadcast_to(normal_divergence(p, q), 1L), -1)
})

register_kl("cauchy", "cauchy", cauchy_divergence)
register_kl("half_cauchy", "half_cauchy", function(p, q) cauchy_divergence(p, q, 0))

normal_vector_families <- c("multivariate_normal", "low_rank_multivariate_normal")

register_kl(normal_vector_families, normal_vector_families, function(p, q) {
  spread <- if (p$family == "multivariate_normal") {
    q$squared_lengths(transposed(p$scale_tril))
  } else {
    q$squared_lengths(transposed(p$cov_factor)) + lt_sum(p$cov_diag * q$precisions, -1)
  }
  gap <- q$squared_lengths(lt_unsqueeze(p$loc - q$loc, -2))
  (spread + gap - p$event_shape) / 2 + (q$half_log_det - p$half_log_det)
})

register_kl("independent", "independent", function(p, q) {
  if (p$n != q$n) {
    stop_value("{.arg p} and {.arg q} must have the same {.arg reinterpreted_batch_ndims}.")
  }
  sum_of_last(divergence_of(p$base, q$base), p$n)
})

register_kl("transformed", "transformed", function(p, q) {
  if (!identical(transform_signature(p$transforms), transform_signature(q$transforms))) {
    stop_value("{.arg p} and {.arg q} must have the same transforms, or there is no closed form.")
  }
  sum_of_last(divergence_of(p$base, q$base), p$joint - length(p$base$event_shape))
})
