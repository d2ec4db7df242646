test_that("an architecture builds its model for any number of channels", {
  x <- lt_randn(c(2, 5, 32, 40))
  base <- list(depth = 18, n_in = 5, n_out = 4)
  for (decoder in c("light", "fastai")) {
    built <- build_architecture(c(base, name = "unet", decoder = decoder))
    expect_identical(built$model(x)$shape, c(2L, 4L, 32L, 40L))
  }
  built <- build_architecture(c(base, name = "classifier"))
  expect_identical(dim(as.array(built$model(x))), c(2L, 4L))
  expect_identical(tabulate(built$splitter(names(parameters(built$model)))), c(30L, 30L, 6L))
})

test_that("a learner's architecture survives JSON, and rebuilds a model of the same shapes", {
  learn <- unet_learner(folder_dls(local_scenes(5)), resnet18(FALSE), decoder = "fastai")
  read <- jsonlite::parse_json(jsonlite::toJSON(learn$architecture, auto_unbox = TRUE))
  expect_identical(check_architecture(read), learn$architecture)
  shapes <- function(model) lapply(module_tensors(model), dim)
  expect_identical(shapes(build_architecture(read)$model), shapes(learn$model))
  expect_null(Learner(learn$dls, Conv2d(3, 8, 1))$architecture)
})

test_that("a bad architecture is refused", {
  good <- list(name = "unet", depth = 18, decoder = "light", n_in = 3, n_out = 2)
  changes <- list(
    list(name = "system"), list(name = NULL), list(depth = 19), list(depth = "18"),
    list(n_in = 0), list(n_out = 2^40), list(n_out = list(1)), list(decoder = NULL),
    list(encoder = "{x}")
  )
  bad <- c(lapply(changes, utils::modifyList, x = good), list(NULL, "unet", c(good, n_in = 1)))
  for (one in bad) expect_error(build_architecture(one), class = "lazytorch_error_value")
})

test_that("a pretrained encoder sees every channel, and grey as it did before", {
  colour <- resnet18(FALSE)$eval()
  colour$pretrained <- TRUE
  grey <- lt_randn(c(1, 1, 16, 16))
  first_map <- function(encoder, n) encoder$conv1(grey$expand(1, n, 16, 16))
  for (n in c(1, 2, 4, 7)) {
    adapted <- adapt_encoder(copy_module(colour), n)
    expect_close(first_map(adapted, n), first_map(colour, 3), 1e-5)
    expect_true(all(as.double(adapted$conv1$weight$abs()$sum(c(0, 2, 3))) > 0))
  }
  expect_error(adapt_encoder(adapted, 2), "7 channels", class = "lazytorch_error_shape")
})

test_that("a splitter gives the groups of a user's model", {
  dls <- folder_dls(local_scenes(5))
  model <- Sequential(Conv2d(3, 4, 1), ReLU(), Conv2d(4, 8, 1))
  learn <- Learner(dls, model, splitter = function(m) list(parameters(m[[1]]), m[[3]]))
  expect_identical(parameter_groups(learn), c(1L, 1L, 2L, 2L))
  freeze(learn)
  expect_identical(c(model[[1]]$bias$requires_grad, model[[3]]$bias$requires_grad), c(FALSE, TRUE))
  bad <- alist(
    Learner(dls, model, splitter = function(m) list(m[[1]])), Learner(dls, ReLU()),
    Learner(dls, model, splitter = function(m) list(m, m[[1]])), Learner(dls, identity),
    Learner(dls, model, splitter = function(m) 1:2), Learner(dls, model, train_bn = FALSE)
  )
  for (code in bad) expect_error(eval(code), class = "lazytorch_error_value", label = deparse(code))
})
