# The kernels on bytes. With no GPU, they run on the emulated grid.

test_that("the GPU's conversions are R's", {
  local_gpu()
  set.seed(1)
  on_grid(8, 2, 49152, function() {
    for (n in boundary_sizes(8, 2)) expect_conversions(n)
    for (i in 1:15) expect_conversions(sample(5, 3, TRUE))
    q <- lt_quantize(tensor(c(NaN, Inf, -Inf), device = "cuda"), 1, 3)
    expect_identical(as.integer(q$int_repr()), c(3L, 255L, 0L))
  })
})

test_that("the GPU's leaky ReLU is R's, for all inputs, lengths and alignments", {
  local_gpu()
  set.seed(1)
  on_grid(3, 2, 49152, function() {
    for (i in 1:20) {
      case <- random_leaky_case()
      expect_leaky_relu(integer_range(case$dtype), case)
    }
    q <- sample(integer_range(case$dtype), 300, TRUE)
    for (n in c(15:17, outer(-1:1, 16 * 3 * 1:4, `+`))) expect_leaky_relu(q[seq_len(n)], case)
    # An evaluated view would be copied.
    x <- new_quantized(tensor(q, case$dtype, device = "cuda"), case$from)$eval()
    for (start in c(1, 4, 16)) {
      y <- x$narrow(0, start, 200)$leaky_relu(case$slope, case$to$scale, case$to$zero_point)
      expect_identical(as.integer(y$int_repr()), r_leaky_relu(q[start + 1:200], case))
    }
  })
})

test_that("a quantized tensor moves, and its kernels make no wait", {
  local_simulated_gpu()
  q <- lt_quantize(diag(2), 1:2 / 4, axis = 0)$cuda()
  expect_identical(c(q$device, format(q)), c("cuda:0", "<quantized uint8 [2, 2]>"))
  traffic <- gpu_traffic(y <- lt_quantize(q, 0.5)$leaky_relu()$dequantize()$eval())
  expect_identical(traffic[["waits"]], 0L)
  expect_identical(as.array(y), diag(2))
})

test_that("a learner on the GPU is quantized on the CPU, and can go back in float", {
  local_gpu()
  set.seed(1)
  learn <- Learner(kept_dls(), kept_model(), device = "cuda")
  small <- quantize(learn)
  expect_identical(c(small$dls$device, learn$dls$device), c("cpu", "cuda:0"))
  scores <- function(learn) predict(learn, kept_image(), "prob")[[1]]
  expect_close(scores(small), scores(learn), 0.02)
  expect_close(scores(to_device(small, "cuda")), scores(learn), 0.02)
})
