# Transforms of one number at a time.

rising <- function(dtype) 1

broadcast_with <- function(...) {
  shapes <- lapply(list(...), function(x) as_real(x, "float64")$shape)
  function(shape) Reduce(broadcast_shapes, shapes, shape)
}

#' @rdname distr-transforms
#' @export
transform_affine <- function(loc, scale, event_dim = 0) {
  settings <- list(loc = check_numeric(loc), scale = check_numeric(scale))
  each <- distr_transform(
    "affine",
    function(x) as_real(loc, x$dtype) + as_real(scale, x$dtype) * x,
    function(y) (y - as_real(loc, y$dtype)) / as_real(scale, y$dtype),
    function(x, y) lt_log(lt_abs(as_real(scale, x$dtype))),
    sign = function(dtype) lt_sign(as_real(scale, dtype)), settings = settings,
    forward_shape = broadcast_with(loc, scale)
  )
  if (check_whole(event_dim, min = 0) == 0L) each else transform_independent(each, event_dim)
}

#' @rdname distr-transforms
#' @export
transform_exp <- function() {
  distr_transform(
    "exp", lt_exp, lt_log, function(x, y) x,
    codomain = constraint_positive(), sign = rising
  )
}

#' @rdname distr-transforms
#' @export
transform_power <- function(exponent) {
  check_numeric(exponent)
  distr_transform(
    "power",
    function(x) x^as_real(exponent, x$dtype),
    function(y) y^(1 / as_real(exponent, y$dtype)),
    function(x, y) lt_log(lt_abs(as_real(exponent, x$dtype) * y / x)),
    constraint_positive(),
    sign = function(dtype) lt_sign(as_real(exponent, dtype)), settings = list(exponent = exponent),
    forward_shape = broadcast_with(exponent)
  )
}

#' @rdname distr-transforms
#' @export
transform_sigmoid <- function() {
  distr_transform(
    "sigmoid", function(x) off_the_ends(lt_sigmoid(x), 0, 1), logit_of,
    function(x, y) lt_log_sigmoid(x) + lt_log_sigmoid(-x),
    codomain = constraint_interval(0, 1, closed = FALSE), sign = rising
  )
}

#' @rdname distr-transforms
#' @export
transform_softplus <- function() {
  distr_transform(
    "softplus", function(x) off_the_ends(-lt_log_sigmoid(-x), 0, Inf),
    function(y) y + log1m_exp(-y), function(x, y) lt_log_sigmoid(x),
    codomain = constraint_positive(), sign = rising
  )
}

# log(1 - tanh(x)^2).
tanh_log_slope <- function(x) lt_log_sigmoid(2 * x) + lt_log_sigmoid(-2 * x) + log(4)

#' @rdname distr-transforms
#' @export
transform_tanh <- function() {
  squashed <- function(x) {
    most <- 1 - precision_of(x$dtype) / 2
    lt_clamp(lt_tanh(x), -most, most)
  }
  distr_transform(
    "tanh", squashed, lt_atanh, function(x, y) tanh_log_slope(x),
    codomain = constraint_interval(-1, 1, closed = FALSE), sign = rising
  )
}

#' @rdname distr-transforms
#' @export
transform_abs <- function() {
  distr_transform("abs", lt_abs, identity, codomain = constraint_nonnegative())
}

#' @rdname distr-transforms
#' @export
transform_cumulative_distribution <- function(distribution) {
  check_class(distribution, "lazytorch_distribution", "a distribution")
  through <- function(method) {
    function(x, y = NULL) {
      verdicts <- parameter_verdicts(distribution, quote(transform_cumulative_distribution()))
      resting_on(field_of(resolved(distribution, x$dtype), method)(x), verdicts)
    }
  }
  distr_transform(
    "cumulative_distribution", through("cdf"), through("icdf"), through("log_prob"),
    distribution$support, constraint_interval(0, 1), rising, list(distribution = distribution),
    function(shape) broadcast_shapes(shape, distribution$batch_shape)
  )
}

#' @rdname distr-transforms
#' @export
transform_custom <- function(forward, inverse, log_abs_det_jacobian, domain = constraint_real(),
                             codomain = constraint_real(), sign = NULL) {
  if (!is.null(sign) && abs(check_number(sign)) != 1) stop_argument(sign, "sign", "1, -1 or NULL")
  if (check_constraint(domain)$event_dim > 0L || check_constraint(codomain)$event_dim > 0L) {
    stop_value("{.arg domain} and {.arg codomain} must be constraints on single numbers.")
  }
  distr_transform(
    "custom", check_function(forward), check_function(inverse),
    check_function(log_abs_det_jacobian), domain, codomain,
    if (!is.null(sign)) function(dtype) sign, list(forward = forward)
  )
}
