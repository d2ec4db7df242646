#' Threads
#'
#' The number of threads that computations and image loaders use. It starts as the number of
#' physical cores, or as `OMP_NUM_THREADS` if that is set.
#'
#' @param n One whole number.
#' @return `lt_get_num_threads()` gives the number. `lt_set_num_threads()` gives the former number,
#'   invisibly.
#' @examples
#' former <- lt_set_num_threads(1)
#' lt_get_num_threads()
#' lt_set_num_threads(former)
#' @export
lt_set_num_threads <- function(n) {
  former <- native_thread_count()
  native_set_thread_count(check_whole(n, 1, 1024))
  invisible(former)
}

#' @rdname lt_set_num_threads
#' @export
lt_get_num_threads <- function() native_thread_count()

#' Memory in use
#'
#' R does not see the memory of tensors, so [gc()] does not report it. These count all that the
#' package holds: weights, gradients, optimizer state, batches, and whatever a computation needs
#' while it runs.
#'
#' @return `memory_stats()` gives a list of `current` and `peak`, in bytes. `reset_peak_memory()`
#'   sets the peak to the current figure, and gives `NULL`, invisibly.
#' @examples
#' reset_peak_memory()
#' sum(lt_ones(c(1000, 1000)) * 2)$item()
#' memory_stats()
#' @export
memory_stats <- function() {
  bytes <- native_memory_stats()
  list(current = bytes[[1]], peak = bytes[[2]])
}

#' @rdname memory_stats
#' @export
reset_peak_memory <- function() native_reset_peak_memory()
