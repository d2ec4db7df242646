# How planning time grows with the graph: a residual network with batch norm, of 50 to 500
# convolutions, planned into a third of the memory that it would take whole.
#
#   tools/run bench planning

library(lazytorch)

residual <- function() {
  unit <- function() {
    Sequential(Conv2d(64, 64, 3, padding = 1, bias = FALSE), BatchNorm2d(64), ReLU())
  }
  Module(inner = Sequential(unit(), unit()), forward = function(self, x) x + self$inner(x))
}

milliseconds <- function(f) 1000 * stats::median(replicate(7, system.time(f())[["elapsed"]]))

rows <- lapply(c(50, 100, 250, 500), function(convolutions) {
  model <- Sequential(!!!replicate(convolutions / 2, residual(), simplify = FALSE))
  for (x in parameters(model)) x$eval()
  loss <- mean(model(lazy(lt_randn(c(8, 64, 100, 133)))))
  gc()
  whole <- with_memory_budget(Inf, memory_plan(loss))
  budget <- whole$held + (whole$peak - whole$held) / 3
  planned <- function() with_memory_budget(budget, memory_plan(loss))
  # No plan is reused for another budget.
  searched <- function() {
    budget <<- budget + 1
    planned()
  }
  data.frame(
    convolutions,
    operations = sum(whole$regions$operations), recomputed = nrow(planned()$recomputed),
    search_ms = milliseconds(searched), of_which_gc_ms = milliseconds(gc),
    reuse_ms = milliseconds(planned)
  )
})
print(do.call(rbind, rows), row.names = FALSE)
