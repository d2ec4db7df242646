# Shapes of batches and events. The length of a boolean selection stays NA for as long as it can,
# so that a masked likelihood still splits.

symbolic_shape <- function(x) native_shape(x, FALSE)

last_length <- function(x) last_axes(symbolic_shape(x), 1L)

last_axes <- function(shape, n) shape[seq_along(shape) > length(shape) - n]

leading_axes <- function(shape, n) shape[seq_along(shape) <= length(shape) - n]

broadcast_or_null <- function(a, b) {
  if (length(b) == 0L || identical(a, b)) {
    return(a)
  }
  rank <- max(length(a), length(b))
  a <- c(rep(1L, rank - length(a)), a)
  b <- c(rep(1L, rank - length(b)), b)
  if (any(a != b & a != 1L & b != 1L, na.rm = TRUE)) {
    return(NULL)
  }
  yields <- a %in% 1L | (is.na(a) & !b %in% 1L)
  replace(a, yields, b[yields])
}

broadcast_shapes <- function(a, b) {
  broadcast_or_null(a, b) %||%
    stop_shape("Shapes {shape_text(a)} and {shape_text(b)} do not broadcast.")
}

broadcast_to <- function(x, shape) {
  shape <- broadcast_shapes(x$shape, shape)
  if (identical(shape, x$shape)) x else lt_expand(x, shape)
}

sum_of_last <- function(x, n) if (n > 0L) lt_sum(x, -seq_len(n)) else x

# So that a value for each event broadcasts against the event's own axes.
with_last_axes <- function(x, n) lt_reshape(x, x$shape, rep(1L, n))

# The batch shape of a distribution, after evaluating the mask if it is a selection's.
known_batch <- function(d) {
  shape <- d[["batch_shape"]]
  if (anyNA(shape)) {
    selection <- Find(function(x) anyNA(symbolic_shape(x)), d[["tensors"]])
    shape[is.na(shape)] <- (selection %||% d[["tensors"]][[1]])$shape[[1]]
  }
  shape
}

# The batch shape that the parameters have in common.
parameters_batch <- function(name, given, rules) {
  batch <- integer()
  for (arg in names(given)) {
    if (!is_tensor(given[[arg]])) next
    shape <- symbolic_shape(given[[arg]])
    axes <- if (is.function(rules[[arg]])) 0L else rules[[arg]]$event_dim
    if (axes > 0L && (length(shape) < axes || any(last_axes(given[[arg]]$shape, axes) == 0L))) {
      stop_shape(paste(
        "In distr_{name}(): {.arg {arg}} must end in {axes} {?axis/axes} with some elements,",
        "but its shape is {shape_text(shape)}."
      ))
    }
    own <- leading_axes(shape, axes)
    batch <- broadcast_or_null(batch, own) %||% stop_shape(paste(
      "In distr_{name}(): {.arg {arg}} has the batch shape {shape_text(own)}, which does not",
      "broadcast against {shape_text(batch)}, that of the parameters before it."
    ))
  }
  batch
}
