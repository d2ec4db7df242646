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
