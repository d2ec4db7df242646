# Printing computes no model: a pending parameter is shown by its shape.
argument_text <- function(x, most = 6L) {
  shape <- if (is_tensor(x)) symbolic_shape(x) else dim(x) %||% length(x)
  if (is_tensor(x) && (anyNA(shape) || !native_is_at_hand(x, native_next_serial()))) {
    return(paste("pending", x$dtype, shape_text(shape)))
  }
  if (length(shape) > 1L || prod(shape) > most) {
    return(paste(if (is_tensor(x)) x$dtype else "numbers", shape_text(shape)))
  }
  toString(as.character(signif(as.double(x), 4)))
}

distribution_lines <- function(d) {
  arguments <- d[["arguments"]]
  lines <- lapply(names(arguments), function(name) {
    x <- arguments[[name]]
    text <- if (is_distribution(x)) {
      distribution_lines(x)
    } else if (is_distr_transform(x)) {
      format(x)
    } else {
      argument_text(x)
    }
    c(paste0(name, ": ", text[[1]]), text[-1])
  })
  c(format(d), paste0("  ", unlist(lines)))
}

#' @export
format.lazytorch_distribution <- function(x, ...) {
  paste0(
    "<distr_", x[["name"]], ": batch ", shape_text(x[["batch_shape"]]), ", event ",
    shape_text(x[["event_shape"]]), if (!x[["validate_args"]]) ", not validated", ">"
  )
}

#' @export
print.lazytorch_distribution <- function(x, ...) {
  writeLines(c(distribution_lines(x), paste("  values:", x$support$description)))
  invisible(x)
}

#' @exportS3Method utils::str
str.lazytorch_distribution <- function(object, ...) cat(" ", format(object), "\n", sep = "")
