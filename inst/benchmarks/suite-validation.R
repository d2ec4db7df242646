# What its checks add to a normal log density of a million float32 values.

bench_validation <- function(repeats = 300) {
  value <- lt_randn(1e6)$eval()
  loc <- lt_randn(1e6)$eval()
  log_scale <- (lt_randn(1e6) / 4)$eval()
  scale <- exp(log_scale)$eval()
  # Each makes the distribution too, so all three arguments are checked.
  cases <- list(
    `one loc and scale` = function(check) distr_normal(0.5, 2, check),
    `a million of each` = function(check) distr_normal(loc, scale, check),
    `a pending scale` = function(check) distr_normal(loc, exp(log_scale), check)
  )
  ours <- unlist(recursive = FALSE, lapply(names(cases), function(case) {
    work <- lapply(c(unchecked = FALSE, checked = TRUE), function(check) {
      function() cases[[case]](check)$log_prob(value)$eval()
    })
    # In turn, since the difference is smaller than the machine's drift.
    values <- lapply(work, function(run) fingerprint(run()))
    seconds <- replicate(repeats, vapply(sample(work), seconds_of, 0)[names(work)])
    lapply(names(work), function(form) {
      list(
        case = case, side = "lazytorch", form = form, seconds = seconds[form, ],
        value = values[[form]]
      )
    })
  }))
  folder <- shared(inputs = list(value, loc, scale, log_scale))
  agreed(c(ours, peer("validation", folder, repeats)), tolerance = 1e-5)
}
