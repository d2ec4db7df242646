sampled <- function(x, summary) as.double(x$flatten()$index_select(0, summary$index))

expect_like_fastai <- function(name) {
  reference <- fixture(paste0("unet-", name))
  model <- Unet(match.fun(name)(pretrained = FALSE), reference$classes, "fastai")$double()
  params <- unname(parameters(model))
  expect_identical(lapply(params, dim), lapply(reference$parameters, function(x) x$shape))
  with_no_grad(
    for (i in seq_along(params)) {
      shape <- params[[i]]$shape
      values <- pattern(i - 1, shape)
      is_weight <- endsWith(reference$parameters[[i]]$name, "weight")
      scaled <- if (length(shape) > 1) {
        values * sqrt(3 / prod(shape[-1]))
      } else {
        values * 0.1 + is_weight * 1
      }
      params[[i]]$copy_(scaled)
    }
  )
  images <- pattern(1000, reference$input_shape) * 2
  target <- floor((pattern(1001, reference$input_shape[-2]) + 1) / 2 * reference$classes)$long()

  output <- model(images)
  loss <- lt_cross_entropy(output, target, void = reference$void)
  loss$backward()
  expect_close(loss, reference$loss, 1e-9)
  expect_close(sampled(output, reference$output), reference$output$values, 1e-9)

  expect_summaries <- function(tensors, summaries) {
    expect_close(
      vapply(tensors, function(x) x$norm()$item(), 0),
      sapply(summaries, `[[`, "norm"),
      1e-9
    )
    expect_close(
      unlist(Map(sampled, tensors, summaries)),
      unlist(lapply(summaries, `[[`, "values")),
      1e-9
    )
  }
  expect_summaries(
    lapply(params, function(x) x$grad),
    lapply(reference$parameters, `[[`, "gradient")
  )
  state <- model$state_dict()
  expect_summaries(state[grepl("running", names(state))], reference$statistics)
  expect_summaries(list(model$eval()(images)), list(reference$eval_output))
}

for (name in c("resnet18", "resnet34")) {
  test_that(paste("the fastai decoder on", name, "gives fastai's output, loss and gradients"), {
    expect_like_fastai(name)
  })
}

test_that("the fastai decoder on resnet50 has fastai's parameters", {
  model <- Unet(resnet50(pretrained = FALSE), 5, "fastai")
  expected <- lapply(fixture("unet-resnet50")$parameters, function(x) x$shape)
  expect_identical(unname(lapply(parameters(model), dim)), expected)
})

test_that("the fastai decoder on resnet50 gives fastai's output, loss and gradients", {
  skip_if(Sys.getenv("LAZYTORCH_TEST_LARGE") == "", "needs 8 GiB: set LAZYTORCH_TEST_LARGE=1")
  expect_like_fastai("resnet50")
})

test_that("any image size works", {
  for (decoder in c("light", "fastai")) {
    model <- Unet(resnet18(pretrained = FALSE), 3, decoder)$eval()
    for (size in list(c(1, 1), c(33, 7), c(32, 65))) {
      scores <- with_no_grad(model(lt_randn(c(1, 3, size))))
      expect_equal(dim(as.array(scores)), c(1, 3, size))
    }
  }
})

test_that("set.seed() fixes the initial weights at any thread count", {
  weights <- function(seed, threads) {
    former <- lt_set_num_threads(threads)
    on.exit(lt_set_num_threads(former))
    set.seed(seed)
    as.double(Unet(resnet18(pretrained = FALSE), 3)$encoder$layer3[[1]]$conv2$weight)
  }
  expect_identical(weights(1, 1), weights(1, 3))
  expect_false(identical(weights(1, 1), weights(2, 1)))
})
