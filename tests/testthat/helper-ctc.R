# Every path through a matrix of time x classes: its classes, its score and the labels it spells.
all_paths <- function(scores, blank) {
  classes <- rep(list(seq_len(ncol(scores)) - 1L), nrow(scores))
  paths <- if (nrow(scores) > 0L) as.matrix(expand.grid(classes)) else matrix(0L, 1, 0)
  each <- lapply(seq_len(nrow(paths)), function(i) unname(paths[i, ]))
  list(
    classes = paths,
    score = vapply(each, function(path) sum(scores[cbind(seq_along(path), path + 1L)]), 0),
    labels = vapply(each, function(path) {
      runs <- rle(path)$values
      toString(runs[runs != blank])
    }, "")
  )
}

# One sample's loss and its gradient, as sums over the paths.
enumerated_ctc <- function(scores, target, blank) {
  paths <- all_paths(scores, blank)
  weight <- exp(paths$score) * (paths$labels == toString(target))
  shares <- vapply(seq_len(ncol(scores)) - 1L, function(id) {
    colSums(weight * (paths$classes == id))
  }, double(nrow(scores)))
  list(loss = -log(sum(weight)), gradient = -shares / sum(weight))
}

# A ragged batch with any blank, and scores that are not normalised, some of them -Inf.
tiny_ctc_case <- function(seed) {
  set.seed(seed)
  classes <- sample(2:3, 1)
  blank <- sample.int(classes, 1) - 1L
  scores <- 2 * random_array(5, 3, classes)
  scores[stats::runif(length(scores)) < 0.1] <- -Inf
  labels <- function(n) (blank + sample.int(classes - 1L, n, TRUE)) %% classes
  list(
    scores = scores, blank = blank, frames = c(5L, sample(0:5, 2)),
    targets = lapply(sample(0:3, 3, TRUE), labels)
  )
}

frames_of <- function(case, i) {
  matrix(case$scores[seq_len(case$frames[[i]]), i, ], ncol = dim(case$scores)[[3]])
}

# Each sample's loss, and the gradient of their sum with `weights`.
ctc_results <- function(scores, ..., before = identity, weights = 1, dtype = "float64") {
  leaf <- tensor(scores, dtype, requires_grad = TRUE, device = default_device())
  loss <- lt_ctc_loss(before(leaf), ..., reduction = "none")
  sum(loss * weights)$backward()
  list(loss = as.double(loss), gradient = as.array(leaf$grad))
}

normalised_frames <- function(x) x$log_softmax(2)

expect_enumerated_ctc <- function(seed, dtype, tolerance) {
  case <- tiny_ctc_case(seed)
  found <- ctc_results(
    case$scores, case$targets, case$frames,
    blank = case$blank, zero_infinity = TRUE, weights = c(1, -2, 3), dtype = dtype
  )
  wanted <- list(loss = double(3), gradient = array(0, dim(case$scores)))
  for (i in 1:3) {
    own <- enumerated_ctc(frames_of(case, i), case$targets[[i]], case$blank)
    if (own$loss == Inf) next
    wanted$loss[[i]] <- own$loss
    wanted$gradient[seq_len(case$frames[[i]]), i, ] <- c(1, -2, 3)[[i]] * own$gradient
  }
  expect_close(found$loss, wanted$loss, tolerance, paste("the loss of seed", seed))
  expect_close(found$gradient, wanted$gradient, tolerance, paste("the gradient of seed", seed))
  expect_identical(found$gradient == 0, wanted$gradient == 0)
}

# The results of a case of tools/fixtures/ctc.py.
long_ctc_results <- function(case, dtype) {
  uniform <- (as.array(pattern(1, c(case$shape[[2]], case$length))) + 1) / 2
  ctc_results(
    2 * pattern(0, case$shape), floor(uniform * (case$shape[[3]] - 1)) + 1,
    target_lengths = rep(case$length, case$shape[[2]]), before = normalised_frames, dtype = dtype
  )
}

expect_pytorch_ctc <- function(found, case, tolerance = 1e-9) {
  weighted <- tensor(found$gradient, "float64") * pattern(2, case$shape)
  sums <- weighted$reshape(c(20, -1, case$shape[-1]))$sum(c(1, 3))
  expect_close(found$loss, case$losses, tolerance / 100, paste("the loss at", case$length))
  expect_close(row_major(sums), case$sums, tolerance, paste("the gradient at", case$length))
}
