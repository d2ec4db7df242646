shape_text <- function(shape) {
  paste0(
    "[",
    toString(ifelse(is.na(shape), "?", format(shape, scientific = FALSE, trim = TRUE))),
    "]"
  )
}

# For each axis, how many entries to show at either end; Inf for all.
shown_edges <- function(shape) {
  rank <- length(shape)
  if (prod(shape) <= 200) {
    return(rep(Inf, rank))
  }
  edges <- utils::tail(c(rep(1, rank), if (rank > 2L) 2 else 3, 3), rank)
  ifelse(shape > 2 * edges, edges, Inf)
}

format_cells <- function(values) {
  if (!is.double(values)) {
    return(format(values))
  }
  sizes <- abs(values[is.finite(values) & values != 0])
  style <- if (any(sizes >= 1e8 | sizes < 1e-4)) {
    "%.4e"
  } else if (all(sizes == trunc(sizes))) {
    "%#.0f"
  } else {
    "%.4f"
  }
  format(sprintf(style, values), justify = "right")
}

# The lines of nested brackets for `cells`, which are in R's order.
format_nested <- function(cells, shape, edges, width) {
  if (length(shape) == 0L) {
    return(cells)
  }
  slices <- matrix(cells, nrow = shape[[1]])
  parts <- lapply(seq_len(shape[[1]]), function(i) {
    format_nested(slices[i, ], shape[-1], edges[-1], width - 1L)
  })
  if (is.finite(edges[[1]])) parts <- append(parts, "...", edges[[1]])
  if (length(shape) == 1L) {
    per_line <- max(7L, width %/% (nchar(cells[[1]]) + 2L))
    parts <- lapply(split(unlist(parts), (seq_along(parts) - 1L) %/% per_line), toString)
  }
  lines <- unlist(parts, use.names = FALSE)
  ends <- cumsum(lengths(parts))
  lines[ends] <- paste0(lines[ends], c(rep(",", length(ends) - 1L), "]"))
  paste0(c("[", rep(" ", length(lines) - 1L)), lines)
}

format_values <- function(x, width) {
  shape <- x$eval()$shape
  if (any(shape == 0L)) {
    return("[]")
  }
  edges <- shown_edges(shape)
  for (axis in which(is.finite(edges))) {
    edge <- seq_len(edges[[axis]])
    x <- take_along(x, axis, c(edge, shape[[axis]] - rev(edge) + 1))
  }
  format_nested(format_cells(read_values(x)), x$shape, edges, width)
}

#' @export
print.lazytorch_tensor <- function(x, ...) {
  opening <- paste0(if (length(class(x)) > 1L) class(x)[[1]] else "tensor", "(")
  indent <- strrep(" ", nchar(opening))
  lines <- format_values(x, getOption("width") - nchar(opening) - 2L)
  facts <- paste0(
    "shape=", shape_text(x$shape), ", dtype=", x$dtype, ", device='", x$device, "'",
    if (x$requires_grad) ", requires_grad=TRUE", ")"
  )
  lines <- paste0(c(opening, rep(indent, length(lines) - 1L)), lines)
  fits <- length(lines) == 1L && nchar(lines) + nchar(facts) < getOption("width")
  cat(paste(lines, collapse = "\n"), if (fits) ", " else c(",\n", indent), facts, "\n", sep = "")
  if (!is.null(x$codes)) {
    codes <- paste0(seq_along(x$codes) - 1L, "=", x$codes)
    if (length(codes) > 40L) codes <- c(utils::head(codes, 30L), "...", utils::tail(codes, 3L))
    writeLines(strwrap(paste("codes:", toString(codes)), getOption("width"), exdent = 7L))
  }
  invisible(x)
}

# These two compute nothing, since editors call them on every variable.
#' @export
format.lazytorch_tensor <- function(x, ...) {
  kind <- if (length(class(x)) > 1L) class(x)[[1]] else "tensor"
  paste0("<", kind, " ", x$dtype, " ", shape_text(native_shape(x, FALSE)), ">")
}

#' @exportS3Method utils::str
str.lazytorch_tensor <- function(object, ...) cat(" ", format(object), "\n", sep = "")
