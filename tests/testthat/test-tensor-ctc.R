test_that("the loss and its gradient are the sums over all paths", {
  for (seed in 1:60) expect_enumerated_ctc(seed, "float64", 1e-13)
  for (seed in 1:20) expect_enumerated_ctc(seed, "float32", 1e-6)
})

test_that("the gradient is that of finite differences, with or without a log-softmax", {
  set.seed(1)
  scores <- random_array(9, 2, 4)
  for (before in list(identity, normalised_frames)) {
    results <- function(x) {
      ctc_results(x, list(c(1, 1, 3), c(0, 3)), c(9, 6), blank = 2, before = before)
    }
    slopes <- vapply(seq_along(scores), function(i) {
      step <- replace(0 * scores, i, 1e-5)
      sum(results(scores + step)$loss - results(scores - step)$loss) / 2e-5
    }, 0)
    expect_close(results(scores)$gradient, slopes, 1e-8)
  }
})

test_that("long targets give PyTorch's float64 results, and float32 stays close to them", {
  for (case in fixture("ctc")$cases) {
    exact <- long_ctc_results(case, "float64")
    expect_pytorch_ctc(exact, case)
    single <- long_ctc_results(case, "float32")
    expect_close(single$loss, exact$loss, 1e-6)
    expect_close(single$gradient, exact$gradient, 1e-5, paste("float32 at", case$length))
  }
})

test_that("scores of any size are right", {
  set.seed(1)
  scores <- round(random_array(300, 1, 4) * 8) / 8
  target <- list(sample(3, 60, TRUE))
  plain <- ctc_results(scores, target)
  for (shift in c(-1e5, 1e5)) {
    moved <- ctc_results(scores + shift, target, dtype = "float32")
    expect_close(moved$loss, plain$loss - 300 * shift, 1e-6)
    expect_close(moved$gradient, plain$gradient, 1e-5)
  }
  # The only alignment falls behind others by far more than a double can hold, until the end.
  forced <- array(rep(c(0, -500, -500), each = 8), c(8, 1, 3))
  found <- ctc_results(forced, list(rep(1:2, 4)), dtype = "float32")
  expect_close(found$loss, 4000, 1e-6)
  expect_close(found$gradient, -c(rep(0, 8), rep(1:0, 4), rep(0:1, 4)), 1e-6)
  # Masks that stand in for -Inf.
  for (mask in c(-1e9, -3e38)) {
    masked <- ctc_results(replace(scores, 5:9, mask), target, dtype = "float32")
    expect_close(masked$gradient, ctc_results(replace(scores, 5:9, -Inf), target)$gradient, 1e-5)
  }
  scores[, , 2] <- -1e9
  shares <- ctc_results(scores, target, dtype = "float32")$gradient
  expect_close(apply(shares, 1, sum), rep(-1, 300), 1e-5)
})

test_that("targets may be a list, padded or concatenated, as R data or tensors", {
  set.seed(1)
  x <- lt_randn(c(6, 3, 4), "float64")$log_softmax(2)$eval()
  loss <- function(...) as.double(lt_ctc_loss(x, ..., reduction = "none"))
  each <- loss(list(c(1, 2, 2), NULL, 3))
  lengths <- c(3, 0, 1)
  padded <- rbind(c(1, 2, 2), c(0, -1, 99), c(3, NA, NA))
  expect_identical(loss(padded, NULL, lengths), each)
  expect_identical(loss(c(1, 2, 2, 3), rep(6, 3), lengths), each)
  expect_identical(loss(tensor(c(1L, 2L, 2L, 3L)), tensor(rep(6L, 3)), tensor(lengths)), each)
  expect_identical(loss(list(tensor(c(1, 2, 2)), 1, 3:2), list(6, 6, 6), lengths), each)
  expect_close(each[[2]], -sum(as.array(x)[, 2, 1]))
  expect_close(lt_ctc_loss(x, padded, NULL, lengths), mean(each / c(3, 1, 1)))
  expect_close(CTCLoss(reduction = "sum")(x, padded, NULL, lengths), sum(each))

  one <- lt_ctc_loss(x[, 1, ], c(1, 2, 2), reduction = "none")
  expect_identical(list(one$shape, one$item()), list(integer(), each[[1]]))
  half <- lt_ctc_loss(x$to("bfloat16"), padded, NULL, lengths, reduction = "none")
  expect_identical(half$dtype, "float32")
  expect_close(half, each, 1e-2)
  expect_identical(ctc_results(array(0, c(0, 2, 3)), list(NULL, NULL))$loss, c(0, 0))
  expect_identical(ctc_results(array(0, c(4, 0, 3)), list())$loss, double())
})

test_that("an impossible alignment is Inf with a warning, or 0 with zero_infinity", {
  scores <- array(0, c(3, 3, 3))
  scores[, 3, 3] <- -Inf
  results <- function(...) ctc_results(scores, list(1, c(1, 1), 2), c(3, 2, 3), ...)
  expect_warning(
    expect_warning(found <- results(), "sample 2 .* needs 3 frames, and it has 2"),
    "sample 3 .* -Inf",
    class = "lazytorch_warning_value"
  )
  expect_equal(found$loss, c(-log(6), Inf, Inf))
  expect_identical(apply(is.nan(found$gradient), 2, sum), c(0L, 6L, 9L))
  expect_silent(zeroed <- results(zero_infinity = TRUE))
  expect_identical(zeroed$loss, c(found$loss[[1]], 0, 0))
  expect_identical(zeroed$gradient, replace(found$gradient, is.nan(found$gradient), 0))
})

test_that("NaN spoils its own sample only, and nothing past a sample's frames is read", {
  for (before in list(identity, normalised_frames)) {
    for (bad in c(NaN, Inf)) {
      scores <- array(0, c(4, 2, 3))
      scores[4, , 2] <- bad
      found <- ctc_results(scores, list(1, 1), c(4, 3), zero_infinity = TRUE, before = before)
      expect_identical(is.nan(found$loss), c(TRUE, FALSE))
      expect_identical(apply(is.nan(found$gradient), 2, sum), c(12L, 0L))
    }
  }
})

test_that("bad labels and lengths are classed errors of the line that has them", {
  x <- lt_zeros(c(5, 2, 3))
  refused <- function(kind, message, ...) {
    expect_error(lt_ctc_loss(...), message, class = paste0("lazytorch_error_", kind))
  }
  refused("value", "label 2 of sample 2 is 3", x, list(1, c(1, 3)))
  refused("value", "label 1 of sample 1 is -1", x, list(-1, 1))
  refused("value", "sample 2 is 2, which is the blank", x, list(0, 2), blank = 2)
  refused("value", "`blank` is 3", x, list(1, 1), blank = 3)
  for (bad in list(1.5, NA, "a", factor("a"), 1e10)) refused("value", "whole", x, list(1, bad))
  refused("value", "negative", x, list(1, 1), c(5, -1))
  refused("value", "target_lengths", x, c(1, 1))
  refused("value", "floating point", x$long(), list(1, 1))
  refused("shape", "6 for sample 2, but there are 5 frames", x, list(1, 1), c(5, 6))
  refused("shape", "3 for sample 1", x, matrix(1, 2, 2), NULL, c(3, 1))
  refused("shape", "add up to 4", x, c(1, 1, 1), NULL, c(2, 2))
  refused("shape", "add up to 2", x, c(1, 1, 1), NULL, c(1, 1))
  refused("shape", "time x batch x classes", lt_zeros(5), 1)
  refused("batch", "batch of 3", x, list(1, 1, 1))
  refused("batch", "batch of 1", x, list(1, 1), 5)
  refused("batch", "batch of 3", x, c(1, 1, 1), NULL, c(1, 1, 1))
})

test_that("a log-softmax over the classes is fused, even through a permutation", {
  set.seed(1)
  scores <- random_array(6, 6, 6)
  targets <- lapply(1:6, function(i) sample(5, i %/% 2, TRUE))
  forms <- list(
    normalised_frames,
    function(x) x$log_softmax(-1)$transpose(0, 1),
    function(x) x$log_softmax(1)$permute(2, 0, 1),
    function(x) x$permute(1, 2, 0)$log_softmax(2),
    over_time = function(x) x$log_softmax(0),
    over_batch = function(x) x$log_softmax(2)$transpose(1, 2)
  )
  for (i in seq_along(forms)) {
    results <- function() ctc_results(scores, targets, c(6, 4, 5, 6, 6, 6), before = forms[[i]])
    kernels <- lt_profile(fused <- results())$operation
    expect_identical(any(grepl("softmax", kernels)), nzchar(names(forms)[[i]]))
    withr::with_options(
      list(lazytorch.fusion = FALSE), expect_close(unlist(fused), unlist(results()))
    )
  }
})

test_that("another use of the log-softmax, and a hook on it, still count", {
  set.seed(1)
  scores <- random_array(6, 1, 3)
  leaf <- tensor(scores, "float64", requires_grad = TRUE)
  log_probs <- leaf$log_softmax(2)
  (lt_ctc_loss(log_probs, 1:2, reduction = "sum") + sum(log_probs))$backward()
  alone <- ctc_results(scores, 1:2, before = normalised_frames)$gradient
  expect_close(leaf$grad, alone + 1 - 3 * exp(as.array(log_probs)))
  hooked <- ctc_results(scores, 1:2, before = function(x) {
    y <- x$log_softmax(2)
    y$register_hook(function(grad) 2 * grad)
    y
  })
  expect_close(hooked$gradient, 2 * alone)
})

test_that("results do not depend on the number of threads", {
  set.seed(1)
  scores <- random_array(200, 7, 40)
  targets <- lapply(1:7, function(i) sample(39, 10 * i, TRUE))
  former <- lt_get_num_threads()
  withr::defer(lt_set_num_threads(former))
  results <- lapply(c(1, 3), function(threads) {
    lt_set_num_threads(threads)
    ctc_results(scores, targets, before = normalised_frames, dtype = "float32")
  })
  expect_identical(results[[1]], results[[2]])
})

test_that("a budget splits the batch, whichever axis a model has it on", {
  for (batch in 0:1) {
    expect_exact_in_budget(function() {
      model <- Linear(4, 300)$to("float64")
      x <- lazy(
        lt_randn(c(if (batch == 0) c(7, 40) else c(40, 7), 4), "float64")$eval(), batch = batch
      )
      log_probs <- model(x)$log_softmax(2)
      if (batch == 0) log_probs <- log_probs$transpose(0, 1)
      targets <- lapply(1:7, function(i) sample(299, 2 * i, TRUE))
      list(model = model, loss = lt_ctc_loss(log_probs, targets, 34:40))
    }, budget_for_chunk(3))
  }
})

test_that("a warning names the sample by its place in the whole batch", {
  scores <- array(0, c(50, 6, 200))
  scores[, 5, 2] <- -Inf
  loss <- lt_ctc_loss(lazy(tensor(scores), batch = 1) * 2, as.list(rep(1, 6)))
  expect_warning(with_memory_budget(least_budget(loss), loss$item()), "^[^\n]*sample 5 [^\n]*$")
})

test_that("a long input's gradient needs a small part of its lattice", {
  set.seed(1)
  leaf <- lt_randn(c(4000, 1, 3), requires_grad = TRUE)$eval()
  loss <- lt_ctc_loss(leaf$log_softmax(2), sample(2, 1200, TRUE))
  budget <- held_bytes() + 4000 * 2401 * 4 / 10
  retries <- native_memory_stats()[[3]]
  reset_peak_memory()
  with_memory_budget(budget, loss$backward())
  expect_lte(memory_stats()$peak, budget)
  expect_identical(native_memory_stats()[[3]], retries)
})
