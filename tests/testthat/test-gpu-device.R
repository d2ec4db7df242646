on_gpu <- function(x, ...) tensor(x, ..., device = "cuda")

refuses_device <- function(code, text) expect_error(code, text, class = "lazytorch_error_device")

test_that("with no GPU, asking for one says why, and the CPU is the default", {
  skip_if_not_installed("callr")
  found <- callr::r(env = c(CUDA_VISIBLE_DEVICES = ""), function() {
    library(lazytorch)
    asks <- expression(
      tensor(1)$cuda(), tensor(1)$to("cuda:0"), lt_zeros(1, device = "cuda"), Linear(1, 1)$cuda(),
      memory_stats("cuda")
    )
    errors <- lapply(asks, function(ask) tryCatch(eval(ask), error = identity))
    list(available = cuda_is_available(), default = default_device(), errors = errors)
  })
  expect_false(found$available)
  expect_identical(found$default, "cpu")
  built <- Sys.getenv("LAZYTORCH_CUDA") == "yes"
  for (error in found$errors) {
    expect_s3_class(error, "lazytorch_error_device")
    expect_match(conditionMessage(error), paste0("no GPU to use: .*CUDA", if (built) " found no"))
  }
})

test_that("tensors and modules move, keep their kind, and say where they are", {
  local_gpu()
  expect_true(cuda_is_available())
  expect_identical(default_device(), "cuda:0")
  mask <- TensorMask(matrix(0:3, 2), letters[1:4])$cuda()
  expect_output(print(mask), "TensorMask.*device='cuda:0'.*codes: 0=a")
  expect_identical(as.array(mask$cpu()), matrix(0:3, 2))
  expect_identical(mask$cpu()$device, "cpu")
  expect_identical(format(tensor(1)$to(mask)), "<tensor int64 []>")
  made <- list(
    tensor(1)$to(mask), lt_zeros_like(mask), tensor(mask), lt_arange(3, device = "cuda"),
    Linear(1, 1)$to("cuda")$weight, BatchNorm2d(1)$cuda()$running_var,
    to_device(list(tensor(1)))[[1]]
  )
  for (x in made) expect_identical(x$eval()$device, "cuda:0")
  expect_identical(Linear(1, 1)$cuda()$double()$cpu()$weight$dtype, "float64")
  refuses_device(mask$to("cuda:1"), "CUDA_VISIBLE_DEVICES")
  refuses_device(mask$to(device = "{tpu}"), "no device \"[{]tpu[}]\"")
})

test_that("two devices do not mix, but R's values and tensors with no axes go along", {
  local_gpu()
  x <- on_gpu(matrix(1:6 / 2, 2))
  refuses_device(x + lt_ones(3), "\\[2, 3\\] is on cuda:0, but one of shape \\[3\\] is on cpu")
  refuses_device(Linear(3, 1)(x), "cuda:0.*cpu")
  refuses_device(lt_cross_entropy(x, tensor(0:1)), "cuda:0.*cpu")
  expect_identical(as.array(x * c(1, 2, 3) + tensor(1)), t(t(as.array(x)) * 1:3 + 1))
  x[c(2, 1), 3] <- c(7, 8)
  x[x == 1] <- 0
  expect_identical(as.array(x[, c(3, 1)]), matrix(c(8, 7, 0.5, 0), 2))
  expect_identical(mean(x[x > 6]$cpu())$item(), 7.5)
})

test_that("gradients cross between devices, and random values are the same on both", {
  local_gpu()
  w <- tensor(c(1, 2), requires_grad = TRUE)
  sum((w$cuda()^2)$cpu() * w)$backward()
  expect_identical(w$grad$device, "cpu")
  expect_identical(as.double(w$grad), c(3, 12))
  drawn <- function(device) withr::with_seed(1, as.double(lt_randn(9, device = device)))
  expect_identical(drawn("cuda"), drawn("cpu"))
})

test_that("every operation has PyTorch's value and gradients on the GPU", {
  local_gpu()
  for (case in fixture("operations")$cases) {
    inputs <- lapply(seq_along(case$inputs), function(i) {
      on_gpu(pattern(i - 1, case$inputs[[i]]), requires_grad = TRUE)
    })
    output <- eval(str2lang(case$code), stats::setNames(inputs, letters[seq_along(inputs)]))
    expect_close(row_major(output), case$values, 1e-12, case$code)
    if (output$requires_grad) output$backward(pattern(99, output$shape))
    gradients <- lapply(inputs, function(x) if (!is.null(x$grad)) row_major(x$grad))
    expect_close(unlist(gradients), unlist(case$gradients), 1e-12, case$code)
  }
})

test_that("a bad label is an error at each reading of what rests on it, and spoils nothing", {
  local_gpu()
  model <- Linear(2, 3)$cuda()
  opt <- SGD(parameters(model), momentum = 0.9)
  loss_of <- function(ids) lt_cross_entropy(model(on_gpu(diag(2))), on_gpu(ids, "int64"))
  loss <- loss_of(c(0, 255))
  loss$backward()
  opt$step()
  for (x in list(loss, loss, loss + 1, loss$cpu())) {
    expect_error(x$item(), "holds the id 255", class = "lazytorch_error_value")
  }
  expect_true(all(is.finite(as.double(opt$velocities[[1]]))))
  expect_true(is.finite(loss_of(0:1)$item()))

  # A loop that never reads its loss still hears of it, once.
  expect_error(
    for (i in 1:200) loss_of(c(0, if (i == 1) 9 else 1))$backward(),
    "(?s)holds the id 9.*earlier computation",
    perl = TRUE, class = "lazytorch_error_value"
  )
  expect_true(all(is.finite(as.double(model$weight))))
})

test_that("a forked process gets an error for the GPU's values, and can use the CPU", {
  local_gpu()
  x <- on_gpu(1:3)$eval()
  found <- parallel::mccollect(parallel::mcparallel(list(
    default_device(), sum(tensor(1:3))$item(),
    tryCatch(as.double(x), lazytorch_error_device = conditionMessage),
    tryCatch(sum(x)$item(), lazytorch_error_device = conditionMessage)
  )))[[1]]
  expect_identical(found[1:2], list("cpu", 6L))
  expect_match(unlist(found[3:4]), "forked process")
})
