# Runs `code` within the budget, with no gradients and the model in evaluation mode.
with_evaluation <- function(learn, code) {
  model <- learn$model
  training <- model$training
  on.exit(model$train(training))
  model$eval()
  with_learner_budget(learn, with_no_grad(code))
}

#' Score a learner
#'
#' The default loss and the built-in metrics are totals over all pixels, so the batch size does not
#' change them.
#'
#' @param learn A learner.
#' @param dl A loader, such as `dls$train` or another `dls$valid`.
#' @return A named numeric vector: `valid_loss`, and then each metric.
#' @inherit unet_learner examples
#' @export
validate <- function(learn, dl = learn$dls$valid) {
  check_learner(learn)
  check_class(dl, "DataLoader", "a loader such as `dls$valid`")
  with_each_warning_once(score_loader(learn, dl))
}

# How much a batch counts in an epoch's loss.
loss_share <- function(learn, scores, target) {
  if (!identical(learn$loss_func, lt_cross_entropy)) {
    return(scores$shape[[1]])
  }
  ids <- target_ids(target, scores)
  sum(pixel_weights(ids, scores$shape[[2]], void_ids(NA, target), NULL, "float64"))$item()
}

score_loader <- function(learn, loader, after_batch = function() NULL) {
  metrics <- as_metrics(learn$metrics)
  if (length(loader) == 0L) {
    return(c(valid_loss = NA_real_, vapply(metrics, function(metric) NA_real_, 0)))
  }
  loss_total <- 0
  totals <- rep(list(0), length(metrics))
  with_evaluation(learn, for (i in seq_along(loader)) {
    batch <- to_device(loader[[i]], learn$dls$device)
    scores <- model_scores(learn, batch[[1]])
    loss <- batch_loss(learn, scores, batch[[2]])$item()
    loss_total <- loss_total + c(loss, 1) * loss_share(learn, scores, batch[[2]])
    totals <- Map(function(metric, total) metric$count(scores, batch[[2]]) + total, metrics, totals)
    after_batch()
  })
  values <- Map(function(metric, total) metric$value(total), metrics, totals)
  c(valid_loss = loss_total[[1]] / loss_total[[2]], unlist(values))
}

#' Predict the class of each pixel
#'
#' A file is prepared as the validation images are, except that nothing is cropped, and the answer
#' has the file's own size. A tensor is given to the model as it is, so it must already be
#' normalised, as the images of [one_batch()] are.
#'
#' @param object A learner.
#' @param newdata Paths of image files, or a tensor of images: batch x channels x height x width,
#'   or one image with no batch axis.
#' @param type `"class"` for ids, or `"prob"` for each class's probability.
#' @param ... Must be empty.
#' @return A list with an element for each image. For `"class"` that is an integer matrix of ids,
#'   height x width, with the attribute `codes`; for `"prob"`, an array of height x width x classes.
#' @inherit unet_learner examples
#' @exportS3Method stats::predict
predict.lazytorch_learner <- function(object, newdata, type = "class", ...) {
  check_no_dots(...)
  check_choice(type, c("class", "prob"))
  if (missing(newdata)) stop_value("{.arg newdata} is missing: give image files or a tensor.")
  if (is.list(newdata) && all(vapply(newdata, is.character, logical(1)))) newdata <- unlist(newdata)
  codes <- object$dls$vocab
  with_evaluation(object, if (is.character(newdata)) {
    lapply(stats::setNames(nm = as.character(newdata)), function(path) {
      input <- prediction_input(object$dls, path)
      scores <- lt_interpolate(model_scores(object, input$x), input$size, mode = "bilinear")
      as_maps(scores, type, codes)[[1]]
    })
  } else {
    if (!is_tensor(newdata) || !newdata$ndim %in% 3:4) {
      stop_argument(newdata, "newdata", "paths of image files, or a tensor with 3 or 4 axes")
    }
    images <- lazy(if (newdata$ndim == 3L) newdata$unsqueeze(0) else newdata)
    as_maps(model_scores(object, images), type, codes)
  })
}

# Ids, or probabilities with the classes last.
decoded <- function(scores, type) {
  maps <- if (type == "class") scores$argmax(1) else scores$softmax(1)$permute(0, 2, 3, 1)
  has_nan <- lt_any(lt_isnan(lt_amax(scores, 1)))
  native_evaluate(list(maps, has_nan))
  if (has_nan$item()) stop_value("The model gave NaN scores, so there is no prediction.")
  maps
}

as_maps <- function(scores, type, codes) {
  lapply(lt_split(decoded(scores, type), 1), function(map) {
    values <- as.array(map$squeeze(0))
    if (type == "class") {
      attr(values, "codes") <- codes
    } else if (length(codes) == dim(values)[[3]]) {
      dimnames(values) <- list(NULL, NULL, codes)
    }
    values
  })
}
