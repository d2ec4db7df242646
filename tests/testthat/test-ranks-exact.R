skip_without_mpi()

scenes <- local_scenes(13)
lines <- rendered_lines(strrep(c("12 3", "2", "31", "3 21 1", "13", "2 2", "321"), 1:7 %% 3 + 1))
fits_on <- function(n, gpu = NULL, ...) {
  ranks_values(n, "exact", scenes = scenes, lines = lines, gpu = gpu, ...)
}
expected <- fits_on(NULL)[[1]]

test_that("2 and 3 ranks give one process's weights, statistics, losses and metrics", {
  for (n in 2:3) {
    # Through TCP, as between machines, and through shared memory.
    values <- fits_on(n, env = if (n == 2L) c(OMPI_MCA_btl = "self,tcp") else character())
    expect_one_result(values, expected)
    expect_identical(vapply(values, function(x) attr(x$budgets, "splits"), NA), 1:n == n)
    expect_identical(vapply(values, function(x) attr(x$retried, "retries"), NA), 1:n == n)

    # The U-Net's gradients leave in buckets, most of them before the last is computed.
    operations <- attr(values[[1]]$unet, "operations")
    gradients <- which(operations == "conv_weight_grad")
    buckets <- intersect(which(operations == "send_sums"), gradients + 1L)
    expect_gte(sum(buckets < max(gradients)), 5L)
    expect_false("gather_shares" %in% operations)
  }
})

test_that("each rank takes a GPU of its own, and the result is the same", {
  local_simulated_gpu()
  values <- fits_on(3, gpu_state$dll[["path"]], env = c(CUDA_VISIBLE_DEVICES = "5,GPU-a1"))
  expect_identical(vapply(values, attr, "", "gpus"), c("5", "GPU-a1", "5"))
  expect_match(attr(values, "output"), "the device cuda")
  expect_one_result(values, expected[names(values[[1]])])
})

test_that("random graphs on 3 ranks, each in a budget of its own, give eager LibTorch's results", {
  seeds <- as.integer(strsplit(Sys.getenv("LAZYTORCH_TEST_SEEDS", "1:25"), ":")[[1]])
  runs <- ranks_values(3, "graphs", eager = load_eager()[["path"]], seeds = seeds[[1]]:seeds[[2]])
  runs <- do.call(rbind, runs)
  expect_identical(runs$seed[!(runs$error < 1e-10)], integer())
  expect_gt(mean(runs$split), 0.1)
  if (nrow(runs) > 100) print(summary(runs))
})
