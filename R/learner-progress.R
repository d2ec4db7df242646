# A progress bar over a whole fit, which ends with the function that asks for it, and a line for
# each epoch.
fit_progress <- function(n_epoch, train_steps, valid_steps, env = parent.frame()) {
  # A step with no backward pass takes about a third of the time, so the time left stays true.
  train_cost <- 3
  bar <- cli::cli_progress_bar(
    total = n_epoch * (train_cost * train_steps + valid_steps),
    format = "{cli::pb_bar} {cli::pb_percent} | {cli::pb_status} | {cli::pb_eta} left",
    status = "starting", auto_terminate = FALSE, .envir = env
  )
  list(
    trained = function(epoch, loss) {
      status <- sprintf("epoch %d, loss %.3f", epoch, loss)
      cli::cli_progress_update(train_cost, status = status, id = bar)
    },
    validated = function() cli::cli_progress_update(status = "validating", id = bar),
    report = function(row) cli::cli_verbatim(history_lines(row))
  )
}

history_lines <- function(row) {
  seconds <- round(row$time)
  cells <- c(
    row$epoch, sprintf("%.4f", unlist(row[-c(1L, ncol(row))])),
    sprintf("%02d:%02d", seconds %/% 60, seconds %% 60)
  )
  widths <- pmax(nchar(names(row), "width"), 6L)
  line <- function(texts) paste(sprintf("%*s", widths, texts), collapse = "  ")
  c(if (row$epoch == 0L) line(names(row)), line(cells))
}
