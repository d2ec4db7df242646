gpu_network <- function(dtype = "float64") {
  unit <- function(a, b) Sequential(Conv2d(a, b, 3, padding = 1), BatchNorm2d(b), ReLU())
  model <- Sequential(unit(3, 8), Dropout(0.2), unit(8, 8), Conv2d(8, 4, 1))$to(dtype)
  x <- lazy(lt_randn(c(12, 3, 24, 24), dtype, device = default_device())$eval())
  y <- lt_randint(0, 4, c(12, 24, 24), device = default_device())$eval()
  evaluate_weights(to_device(model))
  list(model = model, loss = lt_cross_entropy(model(x), y, void = 3))
}

gradients_of <- function(built) {
  built$loss$backward()
  unlist(lapply(parameters(built$model), function(x) as.double(x$grad)))
}

seeded_network <- function() withr::with_seed(1, gpu_network())

test_that("random graphs in random budgets give eager LibTorch's results on the GPU", {
  local_simulated_gpu()
  load_eager()
  runs <- do.call(rbind, lapply(101:140, check_random_graph))
  expect_identical(runs$seed[!(runs$error < 1e-10)], integer())
  expect_identical(runs$seed[!runs$within], integer())
  expect_gt(mean(runs$split), 0.6)
})

test_that("a budget is of the GPU's memory, and a split is exact", {
  local_simulated_gpu()
  expect_exact_in_budget(gpu_network)
})

test_that("the default budget follows the GPU's free memory", {
  local_simulated_gpu()
  expected <- withr::with_options(list(lazytorch.device = "cpu"), gradients_of(seeded_network()))
  built <- seeded_network()
  capacity <- share_of_whole(built$loss, 0.6)
  local_gpu_memory(capacity)
  expect_lte(memory_plan(built$loss)$budget, capacity * 7 / 8)
  retries <- native_memory_stats()[[3]]
  expect_close(gradients_of(built), expected, 1e-10)
  expect_identical(native_memory_stats()[[3]], retries)
})

test_that("running out of memory leads to a smaller plan, which the next step starts with", {
  local_simulated_gpu()
  withr::defer(native_release_cached_memory())
  expected <- gradients_of(seeded_network())
  built <- seeded_network()
  local_gpu_memory(2^30, taken = 2^30 - share_of_whole(built$loss, 0.5))
  retries <- native_memory_stats()[[3]]
  expect_close(gradients_of(built), expected, 1e-10)
  expect_gt(native_memory_stats()[[3]], retries)

  retries <- native_memory_stats()[[3]]
  rm(built)
  expect_close(gradients_of(seeded_network()), expected, 1e-10)
  expect_identical(native_memory_stats()[[3]], retries)

  local_gpu_memory(2^30, taken = 2^30)
  expect_error(sum(lt_randn(1e5, device = "cuda"))$item(), class = "lazytorch_error_memory")
})

test_that("a batch that stays on the host streams through a small GPU", {
  local_simulated_gpu()
  x <- lazy(lt_randn(c(64, 2^15), "float64"))$eval()
  local_gpu_memory(held_bytes() + 2^22)
  expect_close(sum(x$cuda()^2), sum(as.double(x)^2))
})
