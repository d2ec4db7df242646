# R values between ranks. Every rank must make the same calls, and `purpose` tells them apart.

from_all_ranks <- function(x, purpose) {
  lapply(native_gather_bytes(serialize(x, NULL), purpose), unserialize)
}

from_rank_zero <- function(x, purpose) {
  if (!has_ranks()) {
    return(x)
  }
  if (world$rank > 0L) {
    x <- unserialize(native_broadcast_bytes(raw(), purpose))
    return(if (x$is_raster) terra::unwrap(x$value) else x$value)
  }
  value <- if (is_raster(x)) terra::wrap(x, proxy = TRUE) else x
  native_broadcast_bytes(serialize(list(value = value, is_raster = is_raster(x)), NULL), purpose)
  x
}

# So that rank 0 can read it alone.
whole_on_each_rank <- function(x) if (has_ranks()) native_gathered(x) else x

share_random_state <- function() {
  if (!exists(".Random.seed", globalenv(), inherits = FALSE)) set.seed(NULL)
  rlang::env_poke(globalenv(), ".Random.seed", from_rank_zero(globalenv()$.Random.seed, "seed"))
}

alone <- function(code) {
  world$alone <- TRUE
  native_set_alone(TRUE)
  on.exit({
    world$alone <- FALSE
    native_set_alone(FALSE)
  })
  code
}

#' Run some code on one rank
#'
#' Under `mpirun` or `srun`, every rank runs the whole script. This runs `code` on rank 0 alone,
#' while the others wait, and gives all of them its value and R's random state. In any other process
#' it just runs `code`.
#'
#' lazytorch's own functions already write once. Use this for your own files, and to prepare data
#' before [distribute()]. An error in `code` ends the job.
#'
#' @param code An expression. What it assigns exists on rank 0 only.
#' @return The value of `code`.
#' @examples
#' folder <- on_rank_zero(street_scenes(tempfile(), n = 5))
#' on_rank_zero(writeLines("done", file.path(folder, "notes.txt")))
#' @export
on_rank_zero <- function(code) {
  join_ranks()
  by_rank_zero(code)
}

# With `too`, this rank runs the code whichever it is, and keeps its own value.
by_rank_zero <- function(code, purpose = "on_rank_zero", too = FALSE) {
  if (!has_ranks()) {
    return(code)
  }
  runs <- too || world$rank == 0L
  result <- ending_job_on_error({
    own <- if (runs) alone(withVisible(code))
    sent <- list(
      value = from_rank_zero(own$value, purpose), visible = from_rank_zero(own$visible, purpose)
    )
    share_random_state()
    own %||% sent
  })
  if (result$visible) result$value else invisible(result$value)
}

# `code` writes to `paths`. Each rank has a temporary folder of its own, and so writes there itself.
write_once <- function(paths, code) by_rank_zero(code, "write", too = is_temporary(paths))

is_temporary <- function(paths) {
  within <- function(folder) startsWith(paste0(paths, "/"), paste0(folder, "/"))
  is.character(paths) && isTRUE(all(within(tempdir()) | within(normalizePath(tempdir()))))
}

is_for_rank_zero <- function(path) has_ranks() && world$rank > 0L && !is_temporary(path)
