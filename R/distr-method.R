# What all families' methods share. `self` is a resolved distribution.

is_interval <- function(support) !is.null(support$lower)

# A point at which a formula is safe, to stand in where its result will not be used. Otherwise an
# infinite slope there would turn the gradient's zero into NaN.
inner_point <- function(support, dtype) {
  lower <- lt_detach(as_real(support$lower, dtype))
  upper <- lt_detach(as_real(support$upper, dtype))
  margin <- lt_minimum((upper - lower) / 2, lt_clamp(abs(lower), 1))
  margin <- if (support$discrete) 0 else lt_where(lt_isfinite(margin), margin, 1)
  lt_minimum(lt_maximum(lower + margin, 0), upper - margin)
}

# Where the support varies, a mixture may ask about a value that only another component can take.
log_prob_of <- function(self, value) {
  formula <- function(value) invoke_with(self, self[[".family"]]$log_prob, value = value)
  support <- field_of(self, "support")
  if (!support$varies || !is_interval(support)) {
    return(over_batch(self, formula(value)))
  }
  outside <- value < support$lower | value > support$upper
  inside <- lt_where(outside, inner_point(support, self$dtype), value)
  over_batch(self, lt_where(outside, -Inf, formula(inside)))
}

cdf_of <- function(self, value) {
  formula <- declared(self, "cdf")
  support <- self$support
  if (!is_interval(support)) {
    return(over_batch(self, invoke_with(self, formula, value = value)))
  }
  if (support$discrete) value <- lt_floor(value)
  none <- if (support$discrete) value < support$lower else value <= support$lower
  all <- value >= support$upper
  inside <- lt_where(none | all, inner_point(support, self$dtype), value)
  area <- invoke_with(self, formula, value = inside)
  over_batch(self, lt_where(all, 1, lt_where(none, 0, area)))
}

icdf_of <- function(self, p) {
  formula <- declared(self, "icdf")
  support <- self$support
  if (!is_interval(support)) {
    return(over_batch(self, invoke_with(self, formula, p = p)))
  }
  inside <- lt_where(p == 0 | p == 1, 0.5, p)
  if (support$discrete) {
    # A cumulative probability that was rounded up must not lead to the next count.
    rounding <- max(precision_of(self[[".result"]]), 8 * .Machine$double.eps)
    inside <- inside * (1 - rounding) - 1e-12 * nearer_tail(inside)
  }
  x <- within_bounds(as_real(invoke_with(self, formula, p = inside), self$dtype), support)
  over_batch(self, lt_where(p == 1, support$upper, lt_where(p == 0, support$lower, x)))
}

within_bounds <- function(x, support) {
  finite <- function(bound) if (is_tensor(bound) || is.finite(bound)) bound
  lt_clamp(x, finite(support$lower), finite(support$upper))
}

smallest_positive <- function(dtype) if (dtype == "float64") 2^-1022 else 2^-126

# Rounding could put a draw on an end of its support, where the density may be 0 or infinite.
off_the_ends <- function(x, lower, upper) {
  lt_clamp(
    x,
    if (identical(lower, 0)) smallest_positive(x$dtype),
    if (identical(upper, 1)) 1 - precision_of(x$dtype) / 2
  )
}

has_rsample <- function(self) {
  family <- self[[".family"]]
  if (is.null(family$rsample)) {
    return(is.null(family$sample) && !is.null(family$icdf) && !self$support$discrete)
  }
  parts <- self$given[names(self[[".d"]][["parts"]])]
  all(vapply(parts, has_rsample, NA))
}

# Independent draws of `shape`, to which the batch broadcasts.
draw_from <- function(self, shape) {
  family <- self[[".family"]]
  formula <- family$rsample %||% family$sample
  x <- if (!is.null(formula)) {
    invoke_with(self, formula, shape = shape)
  } else {
    invoke_with(self, family$icdf %||% declared(self, "sample"), p = uniform_noise(self, shape))
  }
  x <- over_batch(self, x, self$event_shape)
  if (!identical(x$shape, c(shape, self$event_shape))) {
    stop_shape(paste(
      "{.fn distr_{family$name}} was asked for draws of shape",
      "{shape_text(c(shape, self$event_shape))}, but made {shape_text(x$shape)}."
    ))
  }
  support <- self$support
  if (!is_interval(support) || support$discrete) {
    return(x)
  }
  if (support$varies) x <- as_real(within_bounds(x, support), x$dtype)
  off_the_ends(x, support$lower, support$upper)
}

# Every draw starts from one of these, so it depends on a key and on its position alone.
uniform_noise <- function(self, shape, dtype = self$dtype) {
  lt_clamp(lt_rand(shape, dtype, device = self$device), precision_of(dtype) / 4)
}

normal_noise <- function(self, shape) lt_randn(shape, self$dtype, device = self$device)

# `kind` is a function of kernels/cpu/variates.h, and the dots are its parameters.
variates <- function(self, shape, kind, ...) {
  special_function(paste0(kind, "_variate"), ..., lt_rand(shape, "float64", device = self$device))
}
