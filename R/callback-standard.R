#' Stop early, keep the best model, log to a file, clip gradients
#'
#' Give these as `cbs` to a fit or a learner.
#'
#' * `EarlyStoppingCallback()` ends the fit when `monitor` has not improved for `patience` epochs.
#' * `SaveModelCallback()` writes the weights whenever `monitor` improves, and puts the best ones
#'   back in the model when the fit ends. The file is `models/<fname>.safetensors` in `dls$path`,
#'   and the callback's `$last_saved_path`. [import_weights()] reads it.
#' * `CSVLogger()` writes the history to `fname` in `dls$path` after each epoch. A heading that a
#'   spreadsheet would take for a formula gets an apostrophe in front.
#' * `GradientClip()` scales the gradients down whenever their norm, taken together, is above
#'   `max_norm`.
#'
#' @param monitor One string: a column of the history, such as a metric's name.
#' @param comp `` `<` `` if lower is better, or `` `>` ``. `NULL` is the first if `monitor` holds
#'   "loss" or "error".
#' @param min_delta One number: a gain must be larger to count.
#' @param patience One whole number.
#' @param reset_on_fit `FALSE` to remember the best value from one fit to the next.
#' @param fname One string. An absolute path is used as it is.
#' @param every_epoch `TRUE`, or a whole number `n`, to write `<fname>_<epoch>.safetensors` after
#'   every epoch, or every `n`th, in place of the best.
#' @param at_end `TRUE` to write the final weights in place of the best.
#' @param with_opt Must be `FALSE`. [CheckpointCallback()] keeps the optimizer.
#' @param append `TRUE` to add to a log that has the same columns.
#' @param max_norm One number above 0.
#' @param norm_type One number above 0, or `Inf`: the order of the norm.
#' @return A [Callback()].
#' @examples
#' list(EarlyStoppingCallback("mean_iou", patience = 3), SaveModelCallback("mean_iou"), CSVLogger())
#' @export
EarlyStoppingCallback <- function(monitor = "valid_loss", comp = NULL, min_delta = 0, patience = 1,
                                  reset_on_fit = TRUE) {
  tracker <- new_tracker(monitor, comp, min_delta, reset_on_fit)
  patience <- check_whole(patience, min = 1)
  own_callback(
    "EarlyStoppingCallback",
    settings = c(tracker$settings, patience),
    before_fit = function(self, run) {
      tracker$start(self, run)
      self$wait <- 0L
    },
    after_epoch = function(self, run) {
      self$wait <- if (tracker$improved(self, run)) 0L else self$wait + 1L
      if (self$wait >= patience) {
        cli::cli_inform("Stopping early: {monitor} has not improved for {self$wait} epoch{?s}.")
        run$stop()
      }
    }
  )
}

#' @rdname EarlyStoppingCallback
#' @export
SaveModelCallback <- function(monitor = "valid_loss", comp = NULL, min_delta = 0, fname = "model",
                              every_epoch = FALSE, at_end = FALSE, with_opt = FALSE,
                              reset_on_fit = TRUE) {
  tracker <- new_tracker(monitor, comp, min_delta, reset_on_fit)
  stem <- sub("[.]safetensors$", "", check_string(fname))
  every <- if (rlang::is_bool(every_epoch)) +every_epoch else check_whole(every_epoch, min = 0)
  if (check_flag(at_end) && every > 0L) stop_value("Give {.arg every_epoch} or {.arg at_end}.")
  if (check_flag(with_opt)) {
    stop_value("{.arg with_opt} is not supported.", i = "Use {.fn CheckpointCallback}.")
  }
  keeps_best <- every == 0L && !at_end
  file_for <- function(run, ...) {
    learner_file(run$learn, paste0(stem, ..., ".safetensors"), "models")
  }
  write <- function(self, run, ...) {
    self$last_saved_path <- export_weights(run$learn, file_for(run, ...))
  }
  own_callback(
    "SaveModelCallback",
    settings = c(tracker$settings, keeps_best),
    before_fit = function(self, run) {
      if (keeps_best) tracker$start(self, run)
      file_for(run)
    },
    after_epoch = function(self, run) {
      if (every > 0L && run$epoch %% every == 0L) write(self, run, "_", run$epoch)
      if (keeps_best && tracker$improved(self, run)) write(self, run)
    },
    after_fit = function(self, run) {
      if (at_end) write(self, run)
      if (keeps_best) restore_best(self, run$learn, file_for(run), monitor)
    }
  )
}

restore_best <- function(self, learn, path, monitor) {
  if (is.null(self$best)) {
    return(warn_kind("nan", "No epoch gave a number for {monitor}, so no model was saved."))
  }
  by_rank_zero(import_weights(learn, path))
  share_module(learn$model)
  cli::cli_inform("Keeping epoch {self$best_epoch}, with {monitor} {signif(self$best, 4)}.")
}

# Follows a column of the history, with the best value so far in the callback's `$best`.
new_tracker <- function(monitor, comp, min_delta, reset_on_fit) {
  is_cost <- grepl("loss|error", check_string(monitor))
  comp <- check_function(comp %||% if (is_cost) `<` else `>`, "comp")
  direction <- if (isTRUE(comp(0, 1))) -1 else 1
  min_delta <- check_number(min_delta, min = 0)
  check_flag(reset_on_fit)
  list(
    settings = c(monitor, direction, min_delta, reset_on_fit),
    start = function(self, run) {
      check_choice(monitor, c("train_loss", "valid_loss", names(run$learn$metrics)))
      if (monitor != "train_loss" && length(run$learn$dls$valid) == 0L) {
        stop_value("There are no validation images, so {monitor} can't be monitored.")
      }
      if (reset_on_fit) self$best <- NULL
    },
    improved = function(self, run) {
      value <- run$history[[monitor]][[nrow(run$history)]]
      is_best <- isTRUE(comp(value - direction * min_delta, self$best %||% (-direction * Inf)))
      if (is_best) rlang::env_bind(self, best = value, best_epoch = run$epoch)
      is_best
    }
  )
}

#' @rdname EarlyStoppingCallback
#' @export
CSVLogger <- function(fname = "history.csv", append = FALSE) {
  check_string(fname)
  check_flag(append)
  own_callback(
    "CSVLogger",
    before_fit = function(self, run) {
      path <- learner_file(run$learn, fname)
      columns <- c("epoch", "train_loss", "valid_loss", names(run$learn$metrics), "time")
      heading <- paste(csv_text(columns), collapse = ",")
      if (!run$continues) self$lines <- c(heading, if (append) logged_lines(path, heading))
    },
    # The whole file each time, so that a resumed run neither repeats a row nor finds half of one.
    after_epoch = function(self, run) {
      row <- as.double(run$history[nrow(run$history), ])
      self$lines <- c(self$lines, paste(sprintf("%.15g", row), collapse = ","))
      write_atomically(learner_file(run$learn, fname), function(partial) {
        writeLines(self$lines, partial, useBytes = TRUE)
      })
    }
  )
}

csv_text <- function(text) {
  text <- sub("^(?=\\s*[-=+@]|[\t\r\n])", "'", enc2utf8(text), perl = TRUE)
  # Some spreadsheets split at semicolons and tabs too.
  ifelse(grepl('[",;\t\r\n]', text), paste0('"', gsub('"', '""', text), '"'), text)
}

# The rows of an earlier log, which must have this `heading`.
logged_lines <- function(path, heading) {
  lines <- if (file.exists(path)) readLines(path, warn = FALSE, encoding = "UTF-8", skipNul = TRUE)
  lines <- lines[grepl("[^[:space:]]", lines, useBytes = TRUE)]
  cells <- function(line) gsub('^\ufeff|"| +$', "", line)
  if (length(lines) > 0L && !(all(validUTF8(lines)) && cells(lines[[1]]) == cells(heading))) {
    stop_file("Can't add to {.file {path}}: it is not a UTF-8 log with the columns {heading}.")
  }
  lines[-1]
}

#' @rdname EarlyStoppingCallback
#' @export
GradientClip <- function(max_norm = 1, norm_type = 2) {
  max_norm <- check_positive(max_norm)
  if (!identical(norm_type, Inf)) norm_type <- check_positive(norm_type)
  clip <- function(self, run) {
    params <- run$learn$opt$params
    # PyTorch's margin.
    factor <- max_norm / (native_gradient_norm(params, norm_type)$item() + 1e-6)
    if (factor < 1) native_scale_gradients(params, factor)
  }
  own_callback("GradientClip", settings = c(max_norm, norm_type), before_step = clip)
}
