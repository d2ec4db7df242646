test_that("both U-Nets give the whole batch's loss, gradients and statistics", {
  for (decoder in c("light", "fastai")) {
    plan <- expect_exact_in_budget(function() {
      model <- Unet(resnet18(pretrained = FALSE), 4, decoder)$double()
      native_evaluate(unname(parameters(model)))
      # The largest weights are frozen, since their gradients would dwarf so small a batch.
      for (x in parameters(model)) x$requires_grad_(length(x) < 1e5)
      loss <- lt_cross_entropy(model(random_batch(5, 3, 36, 40)), lt_randint(0, 4, c(5, 36, 40)), 3)
      list(model = Filter(function(x) length(x) < 1e5, module_tensors(model)), loss = loss)
    }, function(loss) max(least_budget(loss), share_of_whole(loss, 0.5)), 1e-9)
    expect_length(plan$blockers, 0)
  }
})

test_that("fastai's U-Net on ResNet-34 gives the whole batch's gradient for every weight", {
  skip_if(Sys.getenv("LAZYTORCH_TEST_LARGE") == "", "needs 8 GiB: set LAZYTORCH_TEST_LARGE=1")
  build <- function() {
    model <- Unet(resnet34(pretrained = FALSE), 32, "fastai")$double()
    evaluate_weights(model)
    scores <- model(random_batch(8, 3, 48, 64))
    list(model = model, loss = lt_cross_entropy(scores, lt_randint(0, 32, c(8, 48, 64))))
  }
  expect_exact_in_budget(build, function(loss) least_budget(loss) + 2^25, 1e-9)
})

test_that("a 3-D U-Net with batch norm that upsamples and concatenates a skip", {
  plan <- expect_exact_in_budget(function() {
    block <- function(a, b) Sequential(Conv3d(a, b, 3, padding = 1), BatchNorm3d(b), ReLU())
    model <- Module(
      down = block(1, 4), bottom = block(4, 6), up = block(10, 4), head = Conv3d(4, 3, 1),
      forward = function(self, x) {
        skip <- self$down(x)
        x <- self$bottom(lt_max_pool3d(skip, 2))
        x <- lt_interpolate(x, scale_factor = 2, mode = "trilinear")
        self$head(self$up(lt_cat(list(x, skip), dim = 1)))
      }
    )$double()
    target <- lt_randint(0, 3, c(6, 8, 8, 8))
    list(model = model, loss = lt_cross_entropy(model(random_batch(6, 1, 8, 8, 8)), target))
  })
  expect_gt(nrow(plan$recomputed), 0)
})

perceptron <- function(samples, middle = Identity) {
  function() {
    model <- Sequential(Linear(4, 500), middle(), Tanh(), Linear(500, 1))$double()
    list(model = model, loss = mean(model(random_batch(samples, 4))^2))
  }
}

test_that("a batch of 20 in chunks of 16", {
  expect_exact_in_budget(perceptron(20), budget_for_chunk(16))
})

test_that("a last chunk of one sample under batch norm", {
  expect_exact_in_budget(perceptron(9, function() BatchNorm1d(500)), budget_for_chunk(4))
})

test_that("a convolution with gradients off", {
  conv <- Conv2d(2, 16, 3)$double()
  x <- random_batch(10, 2, 20, 20)
  build <- function() with_no_grad(lt_relu(conv(x))$mean(c(2, 3)))
  expected <- as.array(build())
  y <- build()
  budget <- share_of_whole(y, 0.3)
  expect_lt(max(with_memory_budget(budget, memory_plan(y))$regions$chunk, na.rm = TRUE), 10)
  expect_close(with_memory_budget(budget, as.array(y)), expected)
})

test_that("transposing two other axes and multiplying by a number block nothing", {
  plan <- expect_exact_in_budget(function() {
    w <- lt_randn(c(30, 20), "float64", requires_grad = TRUE)
    list(model = list(w), loss = mean(sin(2.5 * random_batch(8, 20, 30)$transpose(1, 2) * w)))
  })
  expect_length(plan$blockers, 0)
})

test_that("the batch axis is followed wherever it is and goes", {
  plan <- expect_exact_in_budget(function() {
    w <- lt_randn(c(7, 7), "float64", requires_grad = TRUE)
    x <- lazy(lt_randn(c(40, 8, 7), "float64"), batch = 1)
    one <- lazy(lt_randn(c(1, 1, 7), "float64"))
    rows <- (x + one)$permute(1, 0, 2)$flatten(0, 1)$matmul(w)$view(8, 40, 7)
    y <- lt_stack(list(rows, lt_cat(list(rows[, 21:40, ], rows[, 1:20, ]), dim = 1)), dim = 1)
    y <- lt_interpolate(y, c(45, 9), mode = "bilinear")
    list(model = list(w), loss = mean(y[y > 0]^2) + max(y[y > 3]))
  })
  expect_length(plan$blockers, 0)
})

test_that("the same dropout node used twice has one draw", {
  expect_exact_in_budget(function() {
    w <- lt_randn(400, "float64", requires_grad = TRUE)
    dropped <- lt_dropout(random_batch(10, 400) * w, 0.5)
    list(model = list(w), loss = mean((dropped - dropped$mean(0))^2 * sin(dropped)))
  })
})

test_that("losses that are not plain means: uneven void counts, and soft Dice", {
  losses <- list(
    function(scores, target) lt_cross_entropy(scores, target, void = 3, weight = c(1, 2, 3, 4)),
    function(scores, target) {
      p <- scores$softmax(1)
      truth <- lt_one_hot(target, 4)$permute(0, 3, 1, 2)
      1 - mean(2 * (p * truth)$sum(c(0, 2, 3)) / (p + truth)$sum(c(0, 2, 3)))
    }
  )
  for (loss in losses) {
    expect_exact_in_budget(function() {
      model <- Conv2d(2, 4, 1)$double()
      target <- array(sample(0:2, 6 * 400, TRUE), c(6, 20, 20))
      target[1:2, , ] <- 3
      target[3, 1:19, ] <- 3
      list(
        model = model,
        loss = loss(model(random_batch(6, 2, 20, 20)), lazy(tensor(target, "int64")))
      )
    })
  }
})

test_that("batches of different sizes can be joined and compared", {
  plan <- expect_exact_in_budget(function() {
    w <- lt_randn(300, "float64", requires_grad = TRUE)
    a <- random_batch(8, 300) * w
    b <- random_batch(4, 300) * w
    distances <- ((a$unsqueeze(1) - b$unsqueeze(0))^2)$sum(2)
    list(model = list(w), loss = mean(sqrt(distances)) + mean(sin(lt_cat(list(a, b)))))
  })
  expect_match(plan$blockers, "cat [12, 300]", fixed = TRUE, all = FALSE)
})

test_that("two batch sizes that cannot meet are a batch error that names both", {
  a <- sin(lazy(lt_ones(c(8, 3, 3))))
  b <- sin(lazy(lt_ones(c(4, 3, 3))))
  bad <- alist(
    a + b, lt_cat(list(a, b), 1), lt_stack(list(a, b)), a$matmul(b), a[b > 0], lt_mse_loss(a, b),
    lt_cross_entropy(a, b$argmax(1)), a$permute(1, 0, 2) * b$permute(1, 0, 2)
  )
  for (code in bad) {
    expect_error(eval(code), "batch of 8 meets a batch of 4", class = "lazytorch_error_batch")
  }
  expect_error(a + lt_ones(2), class = "lazytorch_error_shape")
})

test_that("a hook is called once, with the whole gradient", {
  x <- random_batch(10, 400)
  w <- lt_randn(400, "float64", requires_grad = TRUE)
  hidden <- x * w
  seen <- list()
  watch <- function(name) {
    function(grad) seen <<- c(seen, stats::setNames(list(as.array(grad)), name))
  }
  removable <- w$register_hook(watch("w"))
  w$register_hook(function(grad) grad * 2)
  hidden$register_hook(watch("hidden"))
  loss <- sum(sin(hidden) * cos(hidden))
  with_memory_budget(share_of_whole(loss, 0.7), loss$backward())

  expected <- cos(2 * as.array(hidden))
  expect_named(seen, c("hidden", "w"))
  expect_close(seen$hidden, expected)
  expect_close(seen$w, colSums(expected * as.array(x)))
  expect_close(w$grad, 2 * seen$w)
  removable$remove()
  sum(w)$backward()
  expect_length(seen, 2)
  w$register_hook(function(grad) stop("from the hook"))
  expect_error(sum(w)$backward(), "from the hook")
  expect_close(w$grad, 2 * seen$w + 2)
})

test_that("a marked variable shares its gradient", {
  x <- tensor(c(1, 2), requires_grad = TRUE)
  marked <- lazy(a = x, b = TensorMask(0:1, c("Sky", "Road")))
  sum(marked$a^2)$backward()
  expect_identical(c(as.double(x$grad), as.double(marked$a$grad)), c(2, 4, 2, 4))
  expect_identical(marked$b$codes, c("Sky", "Road"))
  expect_error(lazy(x, batch = 1), "batch", class = "lazytorch_error_shape")
})

test_that("chunks in half precision add up past where that type would stop growing", {
  x <- lazy(lt_ones(c(600, 1024), "bfloat16"))
  total <- sum((x * x)[, 1])
  budget <- least_budget(total)
  plan <- with_memory_budget(budget, memory_plan(total))
  expect_identical(min(plan$regions$chunk, na.rm = TRUE), 1)
  expect_identical(with_memory_budget(budget, total$item()), 600)
})
