#' Train with the one-cycle policy
#'
#' The learning rate climbs from `lr_max / div` to `lr_max` and then falls to `lr_max / div_final`,
#' while the momentum does the opposite. The model is validated after each epoch, and is left in
#' evaluation mode.
#'
#' An interrupt (Ctrl-C) or an error leaves the learner as it was after the last whole step, with
#' the finished epochs in `learn$history`. A loss that is not finite is such an error.
#'
#' Each epoch is reported as a message, and a progress bar shows the time left.
#'
#' @param learn A learner, which is changed in place.
#' @param n_epoch One whole number: how many passes to make over the training data.
#' @param lr_max One number, a [slice()], or a number for each group of layers.
#' @param div,div_final Numbers of at least 1.
#' @param pct_start One number from 0 to 1: the share of the run in which the rate climbs.
#' @param wd One number: the weight decay.
#' @param moms Three numbers: the momentum at the start, at the peak rate and at the end.
#' @param reset_opt `TRUE` to clear the optimizer's state first.
#' @param ... Must be empty. fastai's other arguments are not supported.
#' @return Invisibly, a data frame with a row for each epoch: `epoch` (from 0), `train_loss`
#'   (smoothed over recent steps, as in fastai), `valid_loss`, each metric, and `time` in seconds.
#' @inherit unet_learner examples
#' @export
fit_one_cycle <- function(
  learn,
  n_epoch,
  lr_max = NULL,
  div = 25,
  div_final = 1e5,
  pct_start = 0.25,
  wd = NULL,
  moms = c(0.95, 0.85, 0.95),
  reset_opt = FALSE,
  ...
) {
  check_no_dots(...)
  rates <- group_rates(lr_max %||% learn$lr, max(parameter_groups(check_learner(learn))), "lr_max")
  schedule <- one_cycle_schedule(rates, div, div_final, pct_start, moms)
  n_epoch <- check_whole(n_epoch, min = 1)
  wd <- check_number(wd %||% learn$wd, min = 0, arg = "wd")
  if (check_flag(reset_opt)) learn$opt <- NULL
  prepare_optimizer(learn, wd)
  invisible(with_learner_budget(
    learn,
    with_each_warning_once(run_epochs(learn, n_epoch, schedule))
  ))
}

# What is wrong with one batch is usually wrong with all of them.
with_each_warning_once <- function(code) {
  seen <- character()
  withCallingHandlers(code, lazytorch_warning = function(warning) {
    if (conditionMessage(warning) %in% seen) invokeRestart("muffleWarning")
    seen <<- c(seen, conditionMessage(warning))
  })
}

prepare_optimizer <- function(learn, wd) {
  params <- parameters(learn$model)
  if (!identical(learn$opt$params, params)) {
    learn$opt <- check_class(
      learn$opt_func(params),
      "lazytorch_optimizer",
      "an optimizer",
      "opt_func()"
    )
  }
  learn$opt$weight_decay <- wd * (vapply(params, lt_dim, 0L) > 1L)
  learn$opt$zero_grad()
  evaluate_weights(learn$model)
  with_memory_budget(NULL, allocate_state(learn$opt))
}

set_hyperparameters <- function(opt, settings, groups) {
  opt$lr <- settings$lr[groups]
  if (is.null(opt$betas)) opt$momentum <- settings$momentum else opt$betas[[1]] <- settings$momentum
}

batch_loss <- function(learn, scores, target) {
  loss <- learn$loss_func(scores, target)
  if (!is_tensor(loss) || length(loss) != 1) {
    stop_argument(loss, "loss_func()", "a tensor with one element")
  }
  loss
}

# Either the whole step happens, or none of it.
train_step <- function(learn, batch, buffers) {
  before <- lapply(buffers, native_alias)
  done <- FALSE
  on.exit(suspendInterrupts({
    if (!done) Map(native_assign, buffers, before)
    learn$opt$zero_grad()
  }))
  loss <- batch_loss(learn, model_scores(learn, batch[[1]]), batch[[2]])
  loss$backward()
  value <- loss$item()
  if (!is.finite(value)) {
    stop_value(
      "The loss is {value}, so training has stopped with the weights of the step before.",
      i = "Try a lower learning rate."
    )
  }
  suspendInterrupts({
    learn$opt$step()
    done <- TRUE
  })
  value
}

smoothed <- function(losses, beta = 0.98) stats::weighted.mean(losses, beta^rev(seq_along(losses)))

run_epochs <- function(learn, n_epoch, schedule) {
  dls <- check_dls(learn$dls)
  learn$metrics <- as_metrics(learn$metrics)
  groups <- parameter_groups(learn)
  buffers <- Filter(Negate(native_is_variable), module_tensors(learn$model))
  steps <- length(dls$train)
  if (steps == 0L) stop_value("There are no training images.")
  on.exit({
    learn$model$eval()
    native_release_cached_memory()
  })
  progress <- fit_progress(n_epoch, steps, length(dls$valid))
  learn$history <- NULL
  losses <- numeric()
  for (epoch in seq_len(n_epoch) - 1L) {
    started <- proc.time()[["elapsed"]]
    learn$model$train()
    for (i in seq_len(steps)) {
      set_hyperparameters(learn$opt, schedule(length(losses) / (n_epoch * steps)), groups)
      losses[[length(losses) + 1L]] <- train_step(learn, dls$train[[i]], buffers)
      progress$trained(epoch, smoothed(utils::tail(losses, 2000L)))
    }
    scores <- score_loader(learn, dls$valid, progress$validated)
    row <- data.frame(
      epoch = epoch, train_loss = smoothed(losses), as.list(scores),
      time = proc.time()[["elapsed"]] - started, check.names = FALSE
    )
    learn$history <- rbind(learn$history, row)
    progress$report(row)
  }
  learn$history
}
