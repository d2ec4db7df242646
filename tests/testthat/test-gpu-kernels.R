# Our CUDA kernels against the CPU's. With no GPU, they run on the emulated grid.

# `compute(to)` gives a list of tensors, from inputs that it passes through `to()`.
expect_same_on_gpu <- function(compute, tolerance, label) {
  results <- lapply(c("cuda", "cpu"), function(device) {
    set.seed(1)
    lapply(compute(function(x) lt_to(x, device = device)$eval()), as.double)
  })
  errors <- mapply(function(found, wanted) {
    if (identical(is.na(found), is.na(wanted))) {
      relative_error(found[!is.na(found)], wanted[!is.na(wanted)])
    } else {
      Inf
    }
  }, results[[1]], results[[2]])
  expect_lte(max(errors), tolerance, label = label)
}

# Each way to cut `pixels` in images, and to lay out their scores.
for_each_layout <- function(pixels, classes, check) {
  images <- max(Filter(function(n) pixels %% n == 0, 1:3))
  for (last in c(FALSE, TRUE)) {
    arranged <- function(x) if (last) x$contiguous()$eval() else x
    label <- paste(pixels, "pixels of", classes, if (last) "classes last" else "classes first")
    check(c(images, classes, 1, pixels / images), arranged, label)
  }
}

check_counts <- function(shape, arranged, label) {
  classes <- shape[[2]]
  expect_same_on_gpu(function(to) {
    # Few values, so that there are ties.
    scores <- arranged(to(lt_randint(0, 4, shape)$float()))
    target <- to(lt_randint(-1, classes, shape[-2]))
    mask <- target != 0
    list(
      confusion_counts(scores, target, c(-1, 1)),
      confusion_counts(to(lt_randint(-1, classes, shape[-2])), target, c(-5:-1, 1)),
      sum(scores$argmax(1)[mask] == target[mask])
    )
  }, 0, label)
}

check_cross_entropy <- function(shape, arranged, label, dtype = "float64") {
  expect_same_on_gpu(function(to) {
    scores <- arranged(to(lt_randn(shape, dtype)))
    change <- to(lt_zeros(shape, dtype))$requires_grad_()
    loss <- lt_cross_entropy(
      scores + change, to(lt_randint(-1, shape[[2]], shape[-2])),
      void = c(-1, 1), weight = seq_len(shape[[2]]), reduction = "none"
    )
    loss$backward(to(lt_randn(shape[-2], dtype)))
    list(loss, change$grad)
  }, if (dtype == "float64") 1e-13 else 1e-6, label)
}

check_batch_norm <- function(shape, dtype, tolerance, training = TRUE) {
  expect_same_on_gpu(function(to) {
    wide <- if (dtype == "float64") dtype else "float32"
    per_channel <- replicate(4, to(lt_rand(shape[[2]], wide) + 0.5))
    x <- to((lt_randn(shape, wide) + 3)$to(dtype))
    leaves <- lapply(c(x, per_channel[3:4]), function(x) x$requires_grad_())
    y <- do.call(lt_batch_norm, c(x, per_channel, training = training))
    y$backward(to(lt_randn(shape, dtype)))
    c(y, per_channel[1:2], lapply(leaves, function(x) x$grad))
  }, tolerance, paste(dtype, toString(shape)))
}

test_that("counts and cross entropy are right around every block and grid boundary", {
  local_gpu()
  # The second grid has more blocks than threads, so that the two cannot be swapped unseen.
  for (grid in list(c(8, 2), c(3, 4))) {
    on_grid(grid[[1]], grid[[2]], 4096, function() {
      for (pixels in boundary_sizes(grid[[1]], grid[[2]])) {
        for_each_layout(pixels, 2 + pixels %% 11, function(...) {
          check_counts(...)
          check_cross_entropy(...)
        })
      }
    })
  }
})

test_that("they are right as the classes outgrow the local counts and the tile", {
  local_gpu()
  on_grid(16, 2, 1024, function() {
    for (classes in c(2, 7, 8, 9, 16, 17, 63, 64, 127, 128)) {
      for_each_layout(75, classes, function(...) {
        check_counts(...)
        check_cross_entropy(...)
        check_cross_entropy(..., dtype = "float32")
      })
    }
  })
})

test_that("NaN, infinite and huge scores and empty batches are treated as on the CPU", {
  local_gpu()
  rows <- rbind(
    c(NaN, 1, 2), c(1, NaN, NaN), c(-Inf, 0, -Inf), rep(-Inf, 3), c(1e4, -1e4, 0), c(NaN, 0, 0)
  )
  for (kept in list(1:6, integer())) {
    expect_same_on_gpu(function(to) {
      scores <- to(tensor(rows[kept, ], "float64"))$requires_grad_()
      target <- to(tensor(c(0, 1, 1, 0, 1, 2)[kept], "int64"))
      loss <- lt_cross_entropy(scores, target, void = 2, reduction = "none")
      sum(loss)$backward()
      hits <- sum(scores$argmax(1)[target != 2] == target[target != 2])
      list(confusion_counts(scores, target, 2), loss, scores$grad, hits)
    }, 1e-14, "special values")
  }
})

test_that("batch norm is right around every boundary of rows and of channels", {
  local_gpu()
  on_grid(4, 5, 4096, function() {
    for (channels in c(1, 2, 3, 4, 5, 8, 9, 21)) {
      # A block takes 4 %/% channels rows at once, and a strip at least 32 times that.
      strip <- 32 * max(4 %/% channels, 1)
      for (rows in c(4, 9, outer(-1:1, c(2, 5) * strip, `+`))) {
        check_batch_norm(c(rows, channels), "float64", 1e-12)
      }
    }
    check_batch_norm(c(3, 5, 7, 9), "float64", 1e-12, training = FALSE)
    check_batch_norm(c(3, 5, 7, 9), "float32", 1e-5)
    check_batch_norm(c(3, 5, 7, 9), "float16", 2^-11)
    check_batch_norm(c(3, 5, 7, 9), "bfloat16", 2^-11)
  })
})

test_that("AdamW, dropout and checked indices are right around every boundary", {
  local_gpu()
  on_grid(3, 2, 0, function() {
    for (n in boundary_sizes(3, 2)) {
      expect_same_on_gpu(function(to) {
        weight <- to(lt_randn(n, "float64"))$requires_grad_()
        opt <- AdamW(weight, lr = 0.1)
        for (step in 1:2) {
          weight$grad <- to(lt_randn(n, "float64"))
          opt$step()
        }
        list(weight, lt_dropout(to(lt_rand(n))), lt_one_hot(to(lt_randint(0, 3, n)), 3))
      }, 1e-14, paste(n, "elements"))
    }
  })
})

test_that("a bad id is found wherever in the grid it lies", {
  local_gpu()
  on_grid(3, 2, 1024, function() {
    for (at in 1:13) {
      ids <- tensor(replace(rep(1L, 13), at, -7L), device = "cuda")
      scores <- lt_randn(c(13, 2), device = "cuda")
      refused <- function(x, text) expect_error(as.double(x), text, class = "lazytorch_error_value")
      refused(lt_cross_entropy(scores, ids, reduction = "none"), "`target` holds the id -7")
      refused(lt_nll_loss(scores, ids), "`target` holds the id -7")
      refused(masked_accuracy(scores, ids), "`target` holds the id -7")
      refused(masked_accuracy(ids, ids * 0L), "`input` holds the id -7")
      refused(lt_one_hot(ids, 2), "Class -7 is outside 0 to 1")
      refused(lt_index_select(scores, 1, ids), "Index -7 is outside 0 to 1")
      refused(lt_gather(scores, 1, ids$unsqueeze(1)), "Index -7 is outside 0 to 1")
    }
  })
})

test_that("scores past position 2^31 are reached", {
  skip_if(Sys.getenv("LAZYTORCH_TEST_LARGE") == "", "needs LAZYTORCH_TEST_LARGE")
  local_gpu()
  if (is_simulated()) local_gpu_memory(2^34)
  withr::local_options(lazytorch.memory_budget = Inf)
  # Each pixel's last class leads, and the last image's lie wholly past 2^31.
  scores <- (lt_zeros(c(65, 1, 1024, 1024)) + lt_arange(32)$reshape(1, 32, 1, 1))$cuda()$eval()
  target <- lt_full(c(65, 1024, 1024), 31, "int64", device = "cuda")
  expect_identical(confusion_matrix(scores, target)[[32, 32]], 65 * 2^20)
})
