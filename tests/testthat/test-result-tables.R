judged <- judged_learner()
interp <- Interpretation_from_learner(judged$learn)
target <- pooled(judged, "target")
predicted <- pooled(judged, "predicted")

test_that("class scores are those of plain R, and agree with the metrics", {
  expected <- do.call(rbind, lapply(c(0L, 1L, 3L, 4L), function(id) {
    is <- target == id
    said <- predicted == id
    data.frame(
      id,
      n_target = sum(is), n_predicted = sum(said), precision = mean(is[said]),
      recall = mean(said[is]), dice = 2 * sum(is & said) / sum(is, said),
      iou = sum(is & said) / sum(is | said)
    )
  }))
  scores <- class_metrics(interp)
  expect_equal(scores[-2], expected)
  expect_identical(scores$class, factor(judged$codes[-3], judged$codes[-3]))
  expect_identical(class_metrics(judged$learn), scores)
  judged$learn$metrics <- list(mean_iou)
  expect_equal(mean(scores$iou, na.rm = TRUE), validate(judged$learn)[["mean_iou"]])
  expect_output(print(interp), "5 images")
})

test_that("the confusion table counts each pair, and void only as a mistake", {
  table <- confusion_table(interp)
  named <- function(ids) factor(judged$codes[ids + 1], judged$codes)
  expected <- table(target = named(target), predicted = named(predicted))
  expect_gt(sum(expected[, "Void"]), 0)
  expect_equal(c(stats::xtabs(n ~ target + predicted, table)), c(expected))
  expect_false("Void" %in% table$target)
  expect_equal(table$share, c(t(prop.table(expected, 1)[-3, ])))
  mistakes <- expected[row(expected) != col(expected)]
  expect_equal(most_confused(interp, 8)$n, sort(mistakes[mistakes >= 8], TRUE))
})

test_that("images are ranked by their own losses", {
  losses <- vapply(judged$pixels, function(image) {
    -mean(image$log_prob[cbind(seq_along(image$target), image$target + 1)])
  }, 0)
  worst <- top_losses(interp)
  expect_identical(worst$index, order(-losses))
  expect_equal(worst$loss, c(sort(losses, TRUE), NA), tolerance = 1e-6)
  expect_identical(worst$image, as.character(judged$learn$dls$valid$items)[worst$index])
  accuracies <- vapply(judged$pixels, function(image) mean(image$target == image$predicted), 0)
  expect_equal(worst$accuracy, accuracies[worst$index])
  expect_identical(top_losses(interp, 2, largest = FALSE)$index, order(losses)[1:2])
})

test_that("the training images are taken in order, whole and unchanged", {
  expect_length(judged$learn$dls$train, 2)
  withr::local_seed(1)
  seed <- .Random.seed
  training <- Interpretation_from_learner(judged$learn, ds_idx = 0)
  expect_identical(top_losses(training), top_losses(interp))
  expect_identical(.Random.seed, seed)
})

test_that("a budget too small for a batch's scores changes nothing", {
  dls <- folder_dls(local_scenes(20, c(48, 64)), bs = 8)
  withr::local_seed(1)
  learn <- Learner(dls, Sequential(Conv2d(3, 64, 1), ReLU(), Conv2d(64, 8, 1)))
  whole <- Interpretation_from_learner(learn, 0)
  gc()
  learn$memory <- memory_stats()$current + 4 * 2^20
  reset_peak_memory()
  expect_identical(top_losses(Interpretation_from_learner(learn, 0)), top_losses(whole))
  expect_lte(memory_stats()$peak, learn$memory)
})

test_that("NaN scores are warned of, and what cannot be interpreted is refused", {
  broken <- Learner(judged$learn$dls, Conv2d(3, 5, 1))
  broken$model$bias <- NaN
  expect_warning(worst <- top_losses(broken), "NaN", class = "lazytorch_warning_nan")
  expect_true(is.nan(worst$loss[[1]]))
  other <- judged$learn$dls
  other$vocab <- rev(other$vocab)
  refused <- function(code) expect_error(code, class = "lazytorch_error_value")
  refused(Interpretation_from_learner(judged$learn, dl = other$valid))
  refused(Interpretation_from_learner(judged$learn, dl = other))
  refused(Interpretation_from_learner(judged$learn, act = identity))
  refused(class_metrics(other))
  refused(top_losses(interp, 0))
})
