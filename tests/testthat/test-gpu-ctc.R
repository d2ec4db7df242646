# The CTC kernels. With no GPU, they run on the emulated grid.

test_that("the GPU's loss and gradient are the sums over all paths", {
  local_gpu()
  # Then with rows that are not in shared memory, and fewer threads than positions.
  for (grid in list(c(32, 3, 49152), c(1, 2, 64))) {
    on_grid(grid[[1]], grid[[2]], grid[[3]], function() {
      for (seed in 1:8) expect_enumerated_ctc(seed, "float64", 1e-13)
      expect_enumerated_ctc(9, "float32", 1e-6)
    })
  }
})

test_that("ragged batches give the CPU's results, and the same in any order of threads", {
  local_gpu()
  set.seed(1)
  # The segments have 7 frames.
  frames <- c(50, 49, 43, 8, 7, 1, 0)
  targets <- lapply(c(17, 16, 15, 3, 0, 1, 0), sample, x = 22, replace = TRUE)
  scores <- random_array(7, 50, 23)
  turned <- function(x) x$transpose(0, 1)
  for (before in list(turned, function(x) turned(x$log_softmax(2)))) {
    results <- function() {
      unlist(ctc_results(scores, targets, frames, before = before, weights = 1:7))
    }
    wanted <- withr::with_options(list(lazytorch.device = "cpu"), results())
    for (threads in c(3, 8, 64)) {
      found <- list()
      on_grid(threads, 4, 49152, function() found <<- c(found, list(results(), results())))
      expect_close(found[[1]], wanted)
      expect_length(unique(found), 1L)
    }
  }
})

test_that("targets longer than a block give PyTorch's float64 results", {
  local_gpu()
  for (case in fixture("ctc")$cases) {
    # Blocks have twice the threads asked for, up to 512. Each emulated thread takes time.
    threads <- if (case$length < 300) 128 else if (case$length < 1100) 64 else 16
    on_grid(threads, 3, 49152, function() {
      exact <- long_ctc_results(case, "float64")
      expect_pytorch_ctc(exact, case)
      if (case$length != 1200) {
        return()
      }
      expect_close(long_ctc_results(case, "float32")$gradient, exact$gradient, 1e-5)
    })
  }
})

test_that("the GPU warns once of an impossible sample, and does not wait to", {
  local_simulated_gpu()
  scores <- array(0, c(3, 3, 3))
  scores[, 2, 2] <- -Inf
  scores[1, 3, 2] <- NaN
  leaf <- tensor(scores, requires_grad = TRUE, device = "cuda")$eval()
  loss <- lt_ctc_loss(leaf, list(1, 1, 1), reduction = "none")
  expect_identical(gpu_traffic(sum(loss)$backward())[["waits"]], 0L)
  expect_warning(values <- as.double(loss), "^[^\n]*sample 2 [^\n]*$")
  expect_equal(values, c(-log(6), Inf, NaN), tolerance = 1e-6)
  expect_identical(apply(is.nan(expect_silent(as.array(leaf$grad))), 2, sum), c(0L, 9L, 9L))
  expect_silent(as.double(loss))
})

test_that("scores on the GPU are decoded and aligned as on the CPU", {
  local_gpu()
  set.seed(1)
  x <- lt_randn(c(9, 2, 4))$eval()
  read <- function(x) list(ctc_decode(x), ctc_decode(x, beam_width = 3), ctc_align(x, list(1, 2:3)))
  expect_identical(read(x$cuda()), read(x))
})
