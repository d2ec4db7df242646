#' Distributions made of others
#'
#' * `distr_independent()` takes the last axes of a batch as one event, so that `$log_prob()` sums
#'   over them.
#' * `distr_mixture_same_family()` draws from one of the components, which lie along the last axis
#'   of their batch. A value must lie in the support of at least one.
#' * `distr_transformed()` is the distribution of a [transform][distr-transforms] of a draw. It has
#'   `$cdf()` and `$icdf()` if its base is continuous and has them, and the transforms are monotone.
#'
#' @param base_distribution,component_distribution A [distribution][distributions].
#' @param reinterpreted_batch_ndims One whole number: how many axes move to the event.
#' @param mixture_distribution A [distr_categorical()], with a class for each component.
#' @param transforms A transform, or a list of them to apply in turn.
#' @param validate_args Whether to check values. `NULL` follows the distributions given.
#' @return A [distribution][distributions].
#' @examples
#' pixels <- distr_bernoulli(logits = lt_zeros(c(2, 4, 4)))
#' distr_independent(pixels, 2)$log_prob(lt_ones(c(4, 4)))
#'
#' two_peaks <- distr_mixture_same_family(distr_categorical(c(0.3, 0.7)), distr_normal(c(-2, 2), 1))
#' two_peaks$cdf(0)
#'
#' distr_transformed(distr_normal(0, 1), transform_sigmoid())$icdf(0.975)
#' @name distr-compound
NULL

distribution_setting <- function(class = "lazytorch_distribution", wanted = "a distribution") {
  family_setting(function(x, arg) check_class(x, class, wanted, arg))
}

# The shape of the batch of a resolved distribution, without evaluating a mask.
symbolic_batch <- function(self) self[[".d"]][["batch_shape"]]

#' @rdname distr-compound
#' @export
distr_independent <- distr_family(
  "independent",
  list(
    base_distribution = distribution_setting(),
    reinterpreted_batch_ndims = whole_setting(0)
  ),
  function(base, n) constraint_independent(base$support, n),
  derived = list(
    base = function(base_distribution) base_distribution,
    n = function(base, reinterpreted_batch_ndims) {
      check_whole(reinterpreted_batch_ndims, 0, length(symbolic_batch(base)))
    }
  ),
  event_shape = function(base, n) c(last_axes(base$batch_shape, n), base$event_shape),
  batch_shape = function(base, n) leading_axes(symbolic_batch(base), n),
  log_prob = function(value, base, n) sum_of_last(base$log_prob(value), n),
  rsample = function(shape, base, n) draw_from(base, c(shape, last_axes(base$batch_shape, n))),
  mean = function(base) base$mean,
  variance = function(base) base$variance,
  mode = function(base) base$mode,
  entropy = function(base, n) sum_of_last(base$entropy(), n)
)

any_component_constraint <- function(support) {
  if (!support$varies) {
    return(support)
  }
  must <- paste("be", support$description, "for some component")
  tests <- function(x, precision, ends = FALSE) {
    each <- lt_unsqueeze(x, -1 - support$event_dim)
    ok <- lt_any(meets_constraint(support, each, precision, ends), -1)
    if (support$event_dim == 0L) {
      return(list(value_test(x, must, ok = ok)))
    }
    list(value_test(ok, must, ok = ok, found = NULL, unit = "events"))
  }
  new_constraint(support$description, tests, support$event_dim, support$discrete, TRUE)
}

#' @rdname distr-compound
#' @export
distr_mixture_same_family <- distr_family(
  "mixture_same_family",
  list(
    mixture_distribution = distribution_setting("distr_categorical", "a `distr_categorical()`"),
    component_distribution = distribution_setting()
  ),
  function(parts) any_component_constraint(parts$support),
  derived = list(
    mixing = function(mixture_distribution) mixture_distribution,
    parts = function(component_distribution) component_distribution,
    axis = function(parts) -1L - length(parts$event_shape),
    average = function(mixing, axis) {
      function(x) lt_sum(with_last_axes(mixing$probs, -1L - axis) * x, axis)
    }
  ),
  event_shape = function(parts) parts$event_shape,
  batch_shape = function(mixing, parts) {
    if (!identical(last_axes(parts$batch_shape, 1L), mixing$classes)) {
      stop_shape(paste(
        "{.arg mixture_distribution} has {mixing$classes} class{?es}, so the components' batch",
        "shape must end in that, but it is {shape_text(parts$batch_shape)}."
      ))
    }
    broadcast_shapes(mixing$batch_shape, leading_axes(parts$batch_shape, 1L))
  },
  log_prob = function(value, mixing, parts, axis) {
    lt_logsumexp(parts$log_prob(lt_unsqueeze(value, axis)) + mixing$logits, -1)
  },
  cdf = function(value, parts, average) average(parts$cdf(lt_unsqueeze(value, -1))),
  sample = function(shape, mixing, parts, axis, event_shape) {
    chosen <- lt_expand(with_last_axes(draw_from(mixing, shape), -axis), shape, 1, event_shape)
    lt_squeeze(lt_gather(draw_from(parts, c(shape, mixing$classes)), axis, chosen), axis)
  },
  mean = function(parts, average) average(parts$mean),
  variance = function(parts, average, axis) {
    average(parts$variance + (parts$mean - lt_unsqueeze(average(parts$mean), axis))^2)
  }
)

# A value must be one that the transform can give, from one that the base can.
transformed_constraint <- function(transform, support, event_dim) {
  reached <- constraint_independent(transform$codomain, event_dim - transform$codomain$event_dim)
  moved <- event_dim - transform$codomain$event_dim + transform$domain$event_dim
  source <- constraint_independent(support, moved - support$event_dim)
  tests <- function(x, precision, ends = FALSE) {
    before <- lapply(source$tests(transform$inverse(x), precision, ends), function(test) {
      replace(test, "must", paste0(test$must, ", once the transform is undone"))
    })
    c(reached$tests(x, precision, ends), before)
  }
  description <- paste0("the transform of what is ", support$description)
  new_constraint(description, tests, event_dim, support$discrete, varies = TRUE)
}

transform_setting <- family_setting(
  function(x, arg) as_distr_transform(x, arg),
  function(transform, precision) {
    parameters <- transform_parameters(transform)
    Map(names(parameters), parameters, f = function(name, x) {
      x <- as_real(x, "float64")
      must <- paste0("have a finite `", name, "`", if (name != "loc") " other than 0")
      value_test(x, must, ok = lt_isfinite(x) & (x != 0 | name == "loc"))
    })
  }
)

#' @rdname distr-compound
#' @export
distr_transformed <- distr_family(
  "transformed", list(base_distribution = distribution_setting(), transforms = transform_setting),
  function(base, map, event_shape) transformed_constraint(map, base$support, length(event_shape)),
  derived = list(
    base = function(base_distribution) base_distribution,
    map = function(transforms) transform_parts(transforms),
    # How many axes of a draw from the base go into one event.
    joint = function(base, map) max(length(base$event_shape), map$domain$event_dim),
    whole_shape = function(base, map) map$forward_shape(c(base$batch_shape, base$event_shape)),
    rises = function(base, map, dtype) {
      if (is.null(map$sign) || base$support$discrete) {
        stop_value("This needs a continuous base, and transforms that rise or fall throughout.")
      }
      map$sign(dtype) > 0
    }
  ),
  event_shape = function(whole_shape, joint, map) {
    last_axes(whole_shape, joint + map$codomain$event_dim - map$domain$event_dim)
  },
  batch_shape = function(whole_shape, event_shape) leading_axes(whole_shape, length(event_shape)),
  log_prob = function(value, base, map, joint) {
    x <- map$inverse(value)
    log_prob <- sum_of_last(base$log_prob(x), joint - length(base$event_shape))
    if (base$support$discrete) log_prob else log_prob - summed_log_det(map, x, value, joint)
  },
  cdf = function(value, base, map, rises) {
    area <- base$cdf(map$inverse(value))
    lt_where(as_tensor(rises), area, 1 - area)
  },
  icdf = function(p, base, map, rises) map$forward(base$icdf(lt_where(as_tensor(rises), p, 1 - p))),
  rsample = function(shape, base, map, event_shape, dtype) {
    drawn <- leading_axes(map$inverse_shape(c(shape, event_shape)), length(base$event_shape))
    map$forward(as_real(draw_from(base, drawn), dtype))
  }
)
