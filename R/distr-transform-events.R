# Transforms of vectors and matrices.

real_matrices <- constraint_independent(constraint_real(), 2)

# A shape rule that replaces the last `n` lengths with what `f` makes of them.
on_last_axes <- function(n, f) {
  function(shape) {
    check_transform_rank(shape, list(event_dim = n))
    as.integer(c(leading_axes(shape, n), f(last_axes(shape, n))))
  }
}

#' @rdname distr-transforms
#' @export
transform_softmax <- function() {
  distr_transform(
    "softmax", function(x) lt_softmax(x, -1), lt_log,
    domain = real_vectors, codomain = constraint_simplex(),
    forward_shape = on_last_axes(1L, identity)
  )
}

# With these, zeros give equal shares.
stick_offsets <- function(n) as.array(log(rev(seq_len(n))))

broken_stick <- function(x) {
  logits <- x - stick_offsets(last_length(x))
  log_left <- lt_pad(lt_cumsum(lt_log_sigmoid(-logits), -1), c(1, 0))
  lt_exp(lt_pad(lt_log_sigmoid(logits), c(0, 1)) + log_left)
}

unbroken_stick <- function(y) {
  n <- last_length(y) - 1L
  lt_log(lt_narrow(y, -1, 0, n) / lt_narrow(sums_after(y), -1, 0, n)) + stick_offsets(n)
}

#' @rdname distr-transforms
#' @export
transform_stick_breaking <- function() {
  distr_transform(
    "stick_breaking", function(x) off_the_ends(broken_stick(x), 0, Inf), unbroken_stick,
    function(x, y) lt_sum(lt_log(y), -1), real_vectors, simplex_of(constraint_positive()),
    forward_shape = on_last_axes(1L, function(n) n + 1L),
    inverse_shape = on_last_axes(1L, function(n) n - 1L)
  )
}

# From 0, row by row.
cells_below_diagonal <- function(n) which(upper.tri(diag(n))) - 1

triangle_size <- function(entries) {
  n <- (1 + sqrt(1 + 8 * entries)) / 2
  if (n != round(n)) {
    stop_shape("{entries} numbers do not fill the part of a matrix below its diagonal.")
  }
  n
}

below_diagonal <- function(x) {
  n <- triangle_size(last_length(x))
  source <- match(seq_len(n^2) - 1, cells_below_diagonal(n), nomatch = 0L)
  lt_reshape(lt_index_select(lt_pad(x, c(1, 0)), -1, source), leading_axes(x$shape, 1L), n, n)
}

# Each entry takes the share tanh(x) of the length that its row has left.
correlation_factor <- function(x) {
  x <- below_diagonal(x)
  (lt_tanh(x) + is_diagonal(x)) * lt_exp(sums_before(tanh_log_slope(x)) / 2)
}

#' @rdname distr-transforms
#' @export
transform_corr_cholesky <- function() {
  below <- function(x) matrix_entries(x, cells_below_diagonal(last_length(x)))
  distr_transform(
    "corr_cholesky", correlation_factor,
    function(y) lt_asinh(below(y) / lt_sqrt(below(sums_after(y^2)))),
    function(x, y) {
      slopes <- tanh_log_slope(below_diagonal(x))
      lt_sum(below(slopes + sums_before(slopes) / 2), -1)
    },
    real_vectors, constraint_corr_cholesky(),
    forward_shape = on_last_axes(1L, function(entries) rep(triangle_size(entries), 2L)),
    inverse_shape = on_last_axes(2L, function(n) choose(n[[1]], 2))
  )
}

with_diagonal <- function(x, f) lower_triangle(x, -1) + diagonal_matrix(f(diagonal_of(x)))

#' @rdname distr-transforms
#' @export
transform_lower_cholesky <- function() {
  distr_transform(
    "lower_cholesky", function(x) with_diagonal(x, lt_exp), function(y) with_diagonal(y, lt_log),
    domain = real_matrices, codomain = constraint_lower_cholesky(),
    forward_shape = on_last_axes(2L, identity)
  )
}

#' @rdname distr-transforms
#' @export
transform_positive_definite <- function() {
  distr_transform(
    "positive_definite", function(x) times_own_transpose(with_diagonal(x, lt_exp)),
    function(y) with_diagonal(cholesky_of(y), lt_log),
    domain = real_matrices, codomain = constraint_positive_definite(),
    forward_shape = on_last_axes(2L, identity)
  )
}

#' @rdname distr-transforms
#' @export
transform_reshape <- function(in_shape, out_shape) {
  from <- check_wholes(in_shape, min = 0)
  to <- check_wholes(out_shape, min = 0)
  if (prod(from) != prod(to)) {
    stop_shape("Shapes {shape_text(from)} and {shape_text(to)} differ in their number of elements.")
  }
  rule <- function(from, to) {
    on_last_axes(length(from), function(found) {
      if (!identical(found, from)) {
        stop_shape("The last axes must be {shape_text(from)}, not {shape_text(found)}.")
      }
      to
    })
  }
  reals <- function(shape) constraint_independent(constraint_real(), length(shape))
  distr_transform(
    "reshape", function(x) lt_reshape(x, rule(from, to)(x$shape)),
    function(y) lt_reshape(y, rule(to, from)(y$shape)), function(x, y) 0, reals(from), reals(to),
    settings = list(from = from, to = to),
    forward_shape = rule(from, to), inverse_shape = rule(to, from)
  )
}
