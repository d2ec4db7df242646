# A learner of a few weights, for tests of the loop itself.
small_learner <- function(dls, metrics = NULL, loss_func = lt_cross_entropy, opt_func = NULL) {
  model <- Sequential(
    Conv2d(3, 4, 3, padding = 1, bias = FALSE),
    BatchNorm2d(4),
    ReLU(),
    Conv2d(4, length(dls$vocab), 1)
  )
  new_learner(dls, model, one_group, as_metrics(metrics), loss_func, opt_func, 1e-3, 0.01, NULL)
}

state_values <- function(module) lapply(module$state_dict(), as.double)

fit_quietly <- function(...) suppressMessages(fit_one_cycle(...))
