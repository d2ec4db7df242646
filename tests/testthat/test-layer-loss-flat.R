codes <- c("Sky", "Road", "Car", "Void")

test_that("the losses and their gradients are fastai's, with and without void", {
  reference <- fixture("recipes")$losses
  for (case in reference$cases) {
    scores <- Parameter(from_rows(reference$scores))
    target <- TensorMask(from_rows(reference$target, "int64"), if (case$void) codes)
    loss <- do.call(case$loss, case$arguments)(scores, target)
    loss$backward()
    label <- paste(case$loss, deparse1(case$arguments), case$void)
    expect_close(loss, case$value, 1e-6, label)
    expect_close(row_major(scores$grad), case$gradient$values, 1e-6, label)
  }
})

test_that("a split batch gives each loss exactly", {
  losses <- list(
    CrossEntropyLossFlat(weight = c(Car = 9)), FocalLossFlat(1.5, weight = 1:4), DiceLoss(),
    DiceLoss(reduction = "mean", square_in_union = TRUE)
  )
  for (loss in losses) {
    expect_exact_in_budget(function() {
      model <- Sequential(Conv2d(2, 8, 1), BatchNorm2d(8), ReLU(), Conv2d(8, 4, 1))$double()
      evaluate_weights(model)
      ids <- array(sample(c(0:3, 255), 6 * 48^2, TRUE), c(6, 48, 48))
      ids[2, , ] <- 255
      target <- lazy(TensorMask(ids, codes, void = 255)$eval())
      list(model = model, loss = loss(model(random_batch(6, 2, 48, 48)), target))
    })
  }
})

test_that("void or certain pixels give a finite gradient, and NaN scores are not hidden", {
  target <- TensorMask(array(c(0, 3, 3, 3), c(2, 1, 2)), codes)
  for (loss in list(FocalLossFlat(0.5), DiceLoss())) {
    scores <- Parameter(array(c(200, 200, rep(0, 14)), c(2, 4, 1, 2)))
    loss(scores, target)$backward()
    expect_close(scores$grad$abs()$sum() + 1, 1, 1e-6)
    expect_identical(loss(scores * NaN, target)$item(), NaN)
  }
})

test_that("weights can be named by class or by id", {
  scores <- lt_randn(c(8, 4))
  target <- TensorMask(rep(0:3, 2), codes)
  wanted <- lt_cross_entropy(scores, target, weight = c(1, 2, 5, 1))$item()
  for (weight in list(c(Car = 5, Road = 2), table(c(1, 1, 2, 2, 2, 2, 2)))) {
    expect_identical(CrossEntropyLossFlat(weight)(scores, target)$item(), wanted)
  }
})

test_that("the validation loss does not depend on how the images are batched", {
  scenes <- local_scenes(n = 25)
  learn <- small_learner(folder_dls(scenes, bs = 5, val_bs = 2))
  whole <- learn$dls$valid$n
  batch <- folder_dls(scenes, val_bs = whole)$valid[[1]]
  expect_identical(whole, learn$dls$bs)
  losses <- list(
    CrossEntropyLoss(weight = 1:8), CrossEntropyLossFlat(c(Sky = 30), ignore_index = 1),
    FocalLossFlat(weight = 8:1), DiceLoss(), DiceLoss(reduction = "mean")
  )
  for (loss in losses) {
    learn$loss_func <- loss
    expect_close(validate(learn), loss(learn$model$eval()(batch$x), batch$y), 1e-6)
  }
})

test_that("bad settings and targets are refused", {
  scores <- lt_randn(c(2, 4, 3, 3))
  target <- TensorMask(array(0, c(2, 3, 3)), codes)
  bad <- alist(
    FocalLossFlat(gamma = -1), DiceLoss(axis = 2), DiceLoss(smooth = 0),
    CrossEntropyLossFlat(label_smoothing = 0.1), CrossEntropyLossFlat(weight = c(1, NA)),
    CrossEntropyLossFlat(c(Tree = 2))(scores, target), DiceLoss()(scores, target + 9L)$item(),
    CrossEntropyLossFlat(c(Sky = 2, 3))(scores, target), FocalLossFlat(axis = -1)(scores, target),
    DiceLoss()(scores, target[, 1:2, ]), DiceLoss()(lt_randn(c(2, 4)), 0:1)
  )
  for (code in bad) expect_error(eval(code), class = "lazytorch_error", label = deparse(code))
})
