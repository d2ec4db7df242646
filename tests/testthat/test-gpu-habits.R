# Where LibTorch on a real GPU differs from LibTorch on the CPU. The simulated GPU does as the real.

retries_in <- function(code) {
  before <- native_memory_stats()[[3]]
  force(code)
  native_memory_stats()[[3]] - before
}

# The value of `f()` and its gradient for the input.
differentiated <- function(f, values, device, dtype = "float64") {
  x <- tensor(values, dtype, device = device, requires_grad = TRUE)
  y <- f(lazy(x))
  sum(y * y)$backward()
  c(as.double(y), as.double(x$grad))
}

test_that("a plan leaves room for what the allocator has cached and can't give back", {
  local_simulated_gpu()
  local_gpu_habits(caches = TRUE)
  withr::defer(native_release_cached_memory())
  x <- lazy(lt_randn(c(32, 2^14), "float64", device = "cuda"))$eval()
  expected <- sum(exp(as.double(x)) * sin(as.double(x)))
  gc()
  native_release_cached_memory()
  lt_randn(2^18, "float64", device = "cuda")$eval()
  gc()
  # It is cut from the 2 MiB that have just been freed, and so keeps them.
  small <- lt_randn(2^10, "float64", device = "cuda")$eval()
  total <- sum(exp(x) * sin(x))
  budget <- 1.02 * share_of_whole(total, 1) - 2^21
  expect_gt(with_memory_budget(budget, memory_plan(total))$held, held_bytes() + 2e6)
  expect_identical(retries_in(with_memory_budget(budget, expect_close(total, expected))), 0)
})

test_that("cuDNN's want of an engine leads to a smaller plan, and at last to a plain error", {
  local_simulated_gpu()
  withr::defer(native_release_cached_memory())
  values <- random_array(16, 2, 32, 32)
  weight <- random_array(8, 2, 3, 3)
  f <- function(x) lt_conv2d(x, tensor(weight, "float64", device = x$device))$mean(c(2, 3))
  expected <- differentiated(f, values, "cpu")
  budget <- held_bytes() + 2^23
  local_gpu_habits(workspace = 2^20)
  with_memory_budget(budget, {
    expect_gt(retries_in(expect_close(differentiated(f, values, "cuda"), expected)), 0)
    local_gpu_habits(workspace = 2^24)
    expect_error(
      as.array(f(tensor(values[1:2, , 1:4, 1:4], "float64", device = "cuda"))),
      "smallest parts: GET was unable to find an engine", class = "lazytorch_error_device"
    )
  })
})

test_that("a convolution in float32 keeps all of its digits", {
  local_gpu()
  values <- random_array(2, 32, 16, 16)
  weight <- random_array(32, 32, 3, 3)
  f <- function(x) lt_conv2d(x, tensor(weight, x$dtype, device = x$device))
  expect_close(differentiated(f, values, "cuda", "float32"), differentiated(f, values, "cpu"), 1e-5)
})

test_that("upsampling goes past the count of elements that LibTorch's kernels can take", {
  local_simulated_gpu()
  values <- random_array(3, 5, 4, 6)
  for (mode in c("nearest", "bilinear", "bicubic")) {
    f <- function(x) lt_interpolate(x, c(9, 11), mode = mode)
    for (most in c(1000, 100)) {
      local_gpu_habits(most_upsampled = most)
      expect_close(differentiated(f, values, "cuda"), differentiated(f, values, "cpu"))
    }
  }
})

test_that("upsampling's gradient is not added up in half precision", {
  local_gpu()
  x <- lt_ones(c(1, 2, 2, 2), "bfloat16", device = "cuda", requires_grad = TRUE)
  y <- lt_interpolate(x, c(64, 64), mode = "bilinear")
  expect_identical(y$dtype, "bfloat16")
  sum(lt_float(y))$backward()
  expect_identical(as.double(x$grad), rep(1024, 8))
})

test_that("products of integers are exact", {
  local_gpu()
  left <- matrix(c(2^31 + 1, 3, -5, 7), 2)
  right <- matrix(c(2^21 + 1, 1, 2, 0), 2)
  on_gpu <- function(x) tensor(x, "int64", device = "cuda")
  product <- on_gpu(left)$matmul(on_gpu(right))
  expect_identical(product$device, "cuda:0")
  expect_identical(as.double(product), c(left %*% right))
})

test_that("a GPU that can't be used is not passed over in silence", {
  skip_if_not_installed("callr")
  local_simulated_gpu()
  said <- callr::r(args = list(gpu_state$dll[["path"]]), function(simulator) {
    library(lazytorch)
    source <- getNativeSymbolInfo("simulated_gpu_without_kernels", dyn.load(simulator))
    asNamespace("lazytorch")$native_set_gpu_source(source$address)
    warning <- tryCatch(default_device(), lazytorch_warning_device = conditionMessage)
    c(warning, tryCatch(default_device(), warning = conditionMessage))
  })
  expect_match(said[[1]], "GPU can't be used.*no kernel image")
  expect_identical(said[[2]], "cpu")
})

test_that("daemons on one machine take its GPUs in turn", {
  skip_if_not_installed("callr")
  local_simulated_gpu()
  visible_after <- function(simulator, others) {
    own <- asNamespace("lazytorch")
    own$native_set_gpu_source(getNativeSymbolInfo("simulated_gpu", dyn.load(simulator))$address)
    place <- own$place_of_process()
    fellows <- lapply(others, function(process) replace(place, "process", process))
    own$take_fair_part(c(list(place, replace(fellows[[1]], "machine", "far")), fellows))
    stopifnot(lazytorch::cuda_is_available())
    Sys.getenv("CUDA_VISIBLE_DEVICES")
  }
  chosen <- vapply(list(2^30, c(1, 2^30), 1:3), FUN.VALUE = "", function(others) {
    arguments <- list(gpu_state$dll[["path"]], others)
    callr::r(visible_after, arguments, env = c(CUDA_VISIBLE_DEVICES = "4,5,6"))
  })
  expect_identical(chosen, c("4", "5", "4"))
})

test_that("a CUDA build has loaded the NVRTC that came with its LibTorch", {
  skip_if_not_installed("callr")
  absence <- callr::r(function() asNamespace("lazytorch")$native_gpu_absence())
  skip_if(grepl("without CUDA", absence), "this needs a build with CUDA")
  mapped <- callr::r(function() {
    lazytorch::cuda_is_available()
    sub("^[^/]*", "", readLines("/proc/self/maps"))
  })
  folder_of <- function(name) unique(dirname(grep(name, mapped, fixed = TRUE, value = TRUE)))
  expect_identical(folder_of("libnvrtc.so"), folder_of("libcublas.so"))
  expect_identical(folder_of("libnvrtc-builtins.so"), folder_of("libcublas.so"))
})
