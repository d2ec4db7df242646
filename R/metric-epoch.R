# A metric over an epoch: `count` makes something of a batch that can be added up, and `value` makes
# the result of the total. It is an environment so that c() keeps it whole, as it does a function.
new_metric <- function(name, count, value) {
  metric <- rlang::env(emptyenv(), name = name, count = count, value = value)
  structure(metric, class = "lazytorch_metric")
}

#' @export
print.lazytorch_metric <- function(x, ...) {
  cat("<metric ", x$name, ">\n", sep = "")
  invisible(x)
}

averaged_metric <- function(name, f) {
  force(f)
  count <- function(input, target) {
    value <- f(input, target)
    if (!(is.numeric(value) || is_tensor(value)) || length(value) != 1) {
      stop_value("The metric {.val {name}} must give one number, not {describe(value)}.")
    }
    if (is.na(as.double(value))) warn_kind("nan", "The metric {.val {name}} gave NaN for a batch.")
    c(as.double(value), 1) * input$shape[[1]]
  }
  new_metric(name, count, function(total) total[[1]] / total[[2]])
}

as_metric <- function(metric, name) {
  if (inherits(metric, "lazytorch_metric")) {
    return(metric)
  }
  if (!is.function(metric)) stop_argument(metric, "metrics", "a function, or a list of functions")
  counted <- list(
    masked_accuracy, foreground_acc, mean_iou, dice, accuracy, error_rate, character_error_rate,
    word_error_rate
  )
  for (built_in in counted) {
    if (identical(metric, built_in)) {
      return(built_in())
    }
  }
  averaged_metric(name, metric)
}

# A named list of metrics. `written` is the user's expression, which names their own functions.
as_metrics <- function(metrics, written = NULL) {
  if (!rlang::is_bare_list(metrics)) {
    metrics <- if (!is.null(metrics)) list(metrics)
    written <- call("list", written)
  }
  parts <- if (rlang::is_call(written, c("list", "c"))) as.list(written)[-1]
  if (length(parts) != length(metrics)) parts <- vector("list", length(metrics))
  given <- rlang::names2(metrics)
  guessed <- vapply(parts, function(x) if (is.name(x)) as.character(x) else "metric", character(1))
  metrics <- Map(as_metric, metrics, ifelse(nzchar(given), given, guessed))
  names <- ifelse(nzchar(given), given, vapply(metrics, function(x) x$name, character(1)))
  reserved <- c("epoch", "train_loss", "valid_loss", "time")
  stats::setNames(metrics, make.unique(c(reserved, names), "_")[-seq_along(reserved)])
}
