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
