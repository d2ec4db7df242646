# Matrices over the last two axes of a tensor.

transposed <- function(x) lt_transpose(x, -1, -2)

# A model in mixed precision may hold a distribution, whose products must stay exact.
exact_product <- function(x, y) {
  force(x)
  force(y)
  former <- native_set_mixed_precision(FALSE)
  on.exit(native_set_mixed_precision(former))
  lt_matmul(x, y)
}

outer_product <- function(x, y) lt_unsqueeze(x, -1) * lt_unsqueeze(y, -2)

# Each vector of `x`, as a row, times its matrix.
rows_times <- function(x, matrix) lt_squeeze(exact_product(lt_unsqueeze(x, -2), matrix), -2)

times_own_transpose <- function(x) exact_product(x, transposed(x))

lower_triangle <- function(x, diagonal = 0) op("tril", list(x), diagonal = diagonal)

# NaN throughout, for a matrix that is not positive definite.
cholesky_of <- function(x) op("cholesky", list(x))

inverse_of_lower <- function(x) op("invert_lower", list(x))

is_diagonal <- function(x) {
  positions <- loose_tensor(as.array(seq_len(last_length(x))))
  lt_unsqueeze(positions, -1) == positions
}

# The entries at `cells` of the flattened matrices, which count from 0, row by row.
matrix_entries <- function(x, cells) {
  lt_index_select(lt_flatten(x, -2), -1, loose_tensor(as.array(cells), "int64"))
}

diagonal_of <- function(x) matrix_entries(x, (seq_len(last_length(x)) - 1) * (last_length(x) + 1))

diagonal_matrix <- function(x) lt_where(is_diagonal(x), lt_unsqueeze(x, -1), 0)

log_det_of_lower <- function(x) lt_sum(lt_log(diagonal_of(x)), -1)

sum_of_squares <- function(x) lt_sum(x^2, c(-1, -2))

# Along the last axis.
sums_before <- function(x) {
  lt_narrow(lt_pad(lt_cumsum(x, -1), c(1, 0)), -1, 0, last_length(x))
}

sums_after <- function(x) lt_flip(sums_before(lt_flip(x, -1)), -1)

check_square <- function(x, arg, n = last_length(x)) {
  if (!identical(last_axes(x$shape, 2L), c(n, n))) {
    stop_shape("{.arg {arg}} must end in {shape_text(c(n, n))}, not {shape_text(x$shape)}.")
  }
  n
}
