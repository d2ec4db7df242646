# What its checks add to a normal log density of a million float32 values.

bench_validation <- function(repeats = 300) {
  inputs <- list(value = lt_randn(1e6), loc = lt_randn(1e6), log_scale = lt_randn(1e6) / 4)
  inputs <- lapply(c(inputs, scale = exp(inputs$log_scale)), lt_eval)
  # Each makes the distribution too, so all three arguments are checked.
  cases <- list(
    `one loc and scale` = function(x, check) distr_normal(0.5, 2, check),
    `a million of each` = function(x, check) distr_normal(x$loc, x$scale, check),
    `a pending scale` = function(x, check) distr_normal(x$loc, exp(x$log_scale), check)
  )
  # A tensor that has just passed a check is not read again, so new copies are timed too.
  forms <- expand.grid(check = c(FALSE, TRUE), new = c(FALSE, TRUE))
  labels <- paste0(ifelse(forms$check, "checked", "unchecked"), ifelse(forms$new, ", new", ""))
  ours <- unlist(recursive = FALSE, lapply(names(cases), function(case) {
    work <- function(i) {
      x <- if (forms$new[[i]]) lapply(inputs, function(x) lt_cat(list(x))$eval()) else inputs
      function() cases[[case]](x, forms$check[[i]])$log_prob(x$value)$eval()
    }
    # In turn, since the difference is smaller than the machine's drift.
    in_turn <- function(pair) {
      order <- sample(2L)
      replace(numeric(2), order, vapply(pair[order], function(i) {
        ready <- work(i)
        seconds_of(ready)
      }, 0))
    }
    seconds <- rbind(replicate(repeats, in_turn(1:2)), replicate(repeats, in_turn(3:4)))
    lapply(seq_along(labels), function(i) {
      list(
        case = case, side = "lazytorch", form = labels[[i]], seconds = seconds[i, ],
        value = fingerprint(work(i)())
      )
    })
  }))
  folder <- shared(inputs = unname(inputs[c("value", "loc", "scale", "log_scale")]))
  agreed(c(ours, peer("validation", folder, repeats)), tolerance = 1e-5)
}
