# The planner's random graphs, with their batches shared out, and a random budget on each rank.

dyn.load(eager)
on_rank_zero(NULL)

# Adding a share of zeros makes a share of any tensor, and lets its gradient through.
lazy <- function(x, batch) {
  shape <- x$shape
  samples <- shape[[batch + 1L]]
  shape[[batch + 1L]] <- samples %/% world$size + (rank < samples %% world$size)
  x + native_as_share(lt_zeros(shape, "float64"), samples, batch)
}

check <- function(seed) {
  set.seed(seed)
  graph <- random_graph()
  eager_native("backward", graph$loss$eager)
  values <- function(x) if (!is.null(x)) eager_native("values", x)
  expected <- list(
    values(graph$loss$eager), values(graph$output$eager),
    unlist(lapply(graph$statistics, function(x) values(x$eager))),
    lapply(graph$leaves, function(x) values(eager_native("grad", x$eager)))
  )
  eager_native("clear")

  loss <- graph$loss$ours
  gc(full = FALSE)
  whole <- with_memory_budget(Inf, memory_plan(loss))
  budget <- whole$held + (whole$peak - whole$held) * stats::runif(world$size, 0.1, 1.1)[[rank + 1L]]
  planned <- function() with_memory_budget(budget, memory_plan(loss))
  plan <- tryCatch(planned(), lazytorch_error_memory = function(error) {
    budget <<- smallest_budget(error)
    planned()
  })
  retries <- native_memory_stats()[[3]]
  with_memory_budget(budget, loss$backward())
  gradient <- function(leaf, expected) {
    if (!is.null(leaf$ours$grad)) row_major(leaf$ours$grad) else 0 * expected
  }
  actual <- list(
    row_major(loss), row_major(graph$output$ours),
    unlist(lapply(graph$statistics, function(x) as.double(x$ours))),
    Map(gradient, graph$leaves, expected[[4]])
  )
  stopifnot(lengths(lapply(actual, unlist)) == lengths(lapply(expected, unlist)))
  data.frame(
    seed = seed, retries = native_memory_stats()[[3]] - retries,
    error = max(mapply(function(a, e) relative_error(unlist(a), unlist(e)), actual, expected)),
    split = any(plan$regions$chunk < plan$regions$samples, na.rm = TRUE)
  )
}

do.call(rbind, lapply(seeds, check))
