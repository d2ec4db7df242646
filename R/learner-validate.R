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
#' The built-in losses and metrics are totals over all the data, so the loader's batch size does not
#' change them. A loss with `reduction = "sum"` is given for a batch of the training size, to
#' compare with `train_loss`. Any other function is averaged over the batches, weighted by their
#' sizes.
#'
#' @param learn A learner.
#' @param dl A loader, such as `dls$train` or another `dls$valid`. Its images are normalised as the
#'   learner's own are.
#' @return A named numeric vector: `valid_loss`, and then each metric.
#' @inherit unet_learner examples
#' @export
validate <- function(learn, dl = learn$dls$valid) {
  check_learner(learn)
  with_ranks(learn, with_each_warning_once(
    score_loader(learn, agreed_loader(learn, prepared_for(learn, dl)))
  ))
}

# A loader from other `DataLoaders` may lack the normalisation that the learner added to its own.
prepared_for <- function(learn, dl) {
  plan <- attr(check_class(dl, "DataLoader", "a loader such as `dls$valid`"), "feed")$plan
  own <- dls_plan(learn$dls)
  codes <- list(plan$labels$codes, own$labels$codes)
  if (all(lengths(codes) > 0L) && !identical(codes[[1]], codes[[2]])) {
    stop_value(
      "{.arg dl} has other codes than the learner, so its ids would be misread.",
      i = "Give its block {.code learn$dls$vocab} as the {.arg codes} or {.arg vocab}."
    )
  }
  plan$image$channels <- own$image$channels
  new_loader(new_feed(scaled_like(plan, own)))
}

# What a batch with this `loss` adds to the numerator and the denominator of an epoch's.
loss_totals <- function(learn, loss, scores, target) {
  f <- learn$loss_func
  images <- lt_size(target)[[1]]
  share <- if (identical(f, lt_cross_entropy)) pixel_total else attr(f, "share")
  settings <- if (is_module(f)) environment(f)$fields
  if (identical(settings[["reduction"]], "sum")) {
    return(c(loss, images / learn$dls$bs))
  }
  c(loss, 1) * if (is.null(share)) images else rlang::exec(share, scores, target, !!!settings)
}

score_loader <- function(learn, loader, after_batch = function() NULL) {
  metrics <- as_metrics(learn$metrics)
  if (length(loader) == 0L) {
    return(c(valid_loss = NA_real_, vapply(metrics, function(metric) NA_real_, 0)))
  }
  loss_total <- 0
  totals <- rep(list(0), length(metrics))
  with_evaluation(learn, for (i in seq_along(loader)) {
    batch <- to_device(own_batch(loader, i), learn$dls$device)
    scores <- model_scores(learn, batch[[1]])
    loss <- batch_loss(learn, scores, batch[[2]])$item()
    loss_total <- loss_total + loss_totals(learn, loss, scores, batch[[2]])
    totals <- Map(function(metric, total) metric$count(scores, batch[[2]]) + total, metrics, totals)
    after_batch()
  })
  values <- Map(function(metric, total) metric$value(total), metrics, totals)
  c(valid_loss = loss_total[[1]] / loss_total[[2]], unlist(values))
}
