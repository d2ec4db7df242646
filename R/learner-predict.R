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
