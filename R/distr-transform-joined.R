# Transforms made of others.

#' @rdname distr-transforms
#' @export
transform_independent <- function(base_transform, reinterpreted_batch_ndims) {
  parts <- transform_parts(check_class(base_transform, "lazytorch_distr_transform", "a transform"))
  n <- check_whole(reinterpreted_batch_ndims, min = 0)
  domain <- constraint_independent(parts$domain, n)
  distr_transform(
    "independent", parts$forward, parts$inverse,
    function(x, y) summed_log_det(parts, x, y, domain$event_dim),
    domain, constraint_independent(parts$codomain, n),
    settings = list(base_transform, n = n),
    forward_shape = function(shape) parts$forward_shape(check_transform_rank(shape, domain)),
    inverse_shape = parts$inverse_shape
  )
}

#' @rdname distr-transforms
#' @export
transform_compose <- function(parts) {
  parts <- check_distr_transforms(parts)
  if (length(parts) == 0L) {
    return(distr_transform("identity", identity, identity, function(x, y) 0, sign = rising))
  }
  if (length(parts) == 1L) {
    return(parts[[1]])
  }
  composed(parts[[1]], transform_compose(parts[-1]))
}

composed <- function(first, second) {
  f <- transform_parts(first)
  g <- transform_parts(second)
  # An event, where the two meet, has as many axes as either needs.
  middle <- max(f$codomain$event_dim, g$domain$event_dim)
  domain <- constraint_independent(f$domain, middle - f$codomain$event_dim)
  log_det <- function(x, y) {
    between <- g$inverse(y)
    summed_log_det(f, x, between, domain$event_dim) + summed_log_det(g, between, y, middle)
  }
  distr_transform(
    "compose", function(x) g$forward(f$forward(x)), function(y) f$inverse(g$inverse(y)), log_det,
    domain, constraint_independent(g$codomain, middle - g$domain$event_dim),
    if (!is.null(f$sign) && !is.null(g$sign)) function(dtype) f$sign(dtype) * g$sign(dtype),
    list(first, second), function(shape) g$forward_shape(f$forward_shape(shape)),
    function(shape) f$inverse_shape(g$inverse_shape(shape))
  )
}

# `pieces(x)` cuts a tensor along `dim`, and `join(list, dim)` puts the pieces together again.
piecewise <- function(name, tseq, dim, lengths, pieces, join) {
  each <- lapply(check_distr_transforms(tseq), transform_parts)
  if (length(each) == 0L || any(vapply(each, function(x) x$domain$event_dim > 0L, NA))) {
    stop_value("{.arg tseq} must hold transforms of one number at a time.")
  }
  check_length <- function(shape) {
    if (length(shape) < -dim || last_axes(shape, -dim)[[1]] != sum(lengths)) {
      stop_shape("Axis {dim} of shape {shape_text(shape)} must have the length {sum(lengths)}.")
    }
    shape
  }
  apply_each <- function(f, ...) {
    check_length(..1$shape)
    join(do.call(Map, c(list(f, each), lapply(list(...), pieces))), dim)
  }
  constraint <- function(side) {
    descriptions <- vapply(each, function(x) x[[side]]$description, "")
    description <- paste(unique(descriptions), collapse = ", or ")
    new_constraint(description, function(x, precision, ends = FALSE) {
      ok <- apply_each(function(part, x) meets_constraint(part[[side]], x, precision, ends), x)
      list(value_test(x, paste0("be ", description, ", as its part's transform needs"), ok = ok))
    })
  }
  log_det <- function(part, x, y) broadcast_to(summed_log_det(part, x, y, 0L), x$shape)
  distr_transform(
    name, function(x) apply_each(function(part, x) part$forward(x), x),
    function(y) apply_each(function(part, y) part$inverse(y), y),
    function(x, y) apply_each(log_det, x, y), constraint("domain"), constraint("codomain"),
    settings = c(unname(tseq), list(dim = dim, lengths = lengths)), forward_shape = check_length
  )
}

#' @rdname distr-transforms
#' @export
transform_cat <- function(tseq, dim = -1, lengths = 1) {
  dim <- check_whole(dim, max = -1)
  lengths <- check_wholes(lengths, length(tseq), min = 0)
  pieces <- function(x) {
    Map(function(end, n) lt_narrow(x, dim, end - n, n), cumsum(lengths), lengths)
  }
  piecewise("cat", tseq, dim, lengths, pieces, lt_cat)
}

#' @rdname distr-transforms
#' @export
transform_stack <- function(tseq, dim = -1) {
  dim <- check_whole(dim, max = -1)
  pieces <- function(x) lapply(seq_along(tseq) - 1L, function(i) lt_select(x, dim, i))
  piecewise("stack", tseq, dim, rep(1L, length(tseq)), pieces, lt_stack)
}
