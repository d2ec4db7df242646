# The CTC loss with its log-softmax, forward and backward.

bench_ctc <- function() {
  # Time, batch, classes and the targets' length, and how many runs to time.
  cases <- list(c(150, 32, 28, 40, 100), c(150, 32, 5000, 20, 20), c(4000, 4, 3, 1200, 5))
  unlist(recursive = FALSE, lapply(cases, function(sizes) {
    case <- paste("CTC", paste(sizes[1:4], collapse = "x"))
    leaf <- Parameter(lt_randn(sizes[1:3]))$eval()
    targets <- lt_randint(1, sizes[[3]], sizes[c(2, 4)])$eval()
    frames <- rep(sizes[[1]], sizes[[2]])
    lengths <- rep(sizes[[4]], sizes[[2]])
    loss <- function(x) lt_ctc_loss(x$log_softmax(2), targets, frames, lengths)
    # The peer's float32 gradient is that far from the truth on the long case.
    agreed(tolerance = if (sizes[[1]] > 1000) 5e-3 else 1e-4, c(
      timed(case, function() gradient(loss, list(leaf)), sizes[[5]], fingerprint),
      peer("ctc", shared(inputs = list(leaf, targets)), sizes[[5]], case = case)
    ))
  }))
}
