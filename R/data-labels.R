# What a mask may hold, and what that means. `values` and `colors` have one element for each code.
mask_labels <- function(codes = NULL, void = NULL, values = NULL, colors = NULL, pages = NULL) {
  if (!is.null(values) && !is.null(colors)) stop_value("Give `values` or `colors`, not both.")
  if (!is.null(codes)) codes <- check_codes(codes)
  stored <- if (!is.null(values)) check_mask_values(values) else check_colors(colors)
  if (!is.null(stored)) {
    arg <- if (is.null(values)) "colors" else "values"
    codes <- codes %||% check_codes(names(stored) %||% as.character(stored), arg)
    stored <- one_for_each_code(stored, codes, arg)
  }
  labels <- list(
    codes = codes, void = if (length(void) > 0L) unique(check_wholes(void)),
    values = if (!is.null(values)) stored, colors = if (!is.null(colors)) stored,
    pages = if (!is.null(pages)) check_whole(pages, 1)
  )
  taken <- stats::na.omit(match(labels$void, labels$values %||% (seq_along(codes) - 1L)))
  if (length(taken) > 0L) {
    stop_value(
      "`void` is for values outside the codes, but one of them is '{codes[[taken[[1]]]]}'.",
      i = "To leave out a class that has a code, name it Void."
    )
  }
  labels
}

check_mask_values <- function(values) {
  if (rlang::is_string(values)) {
    return(class_table_column(values, "values", "numbers"))
  }
  stats::setNames(check_wholes(values), names(values))
}

# As "#RRGGBB", with any names kept.
check_colors <- function(colors) {
  if (is.null(colors)) {
    return(NULL)
  }
  if (rlang::is_string(colors)) {
    return(class_table_column(colors, "colors", "colours"))
  }
  found <- if (is.character(colors) && is.null(dim(colors))) {
    tryCatch(
      grDevices::rgb(t(grDevices::col2rgb(colors)), names = names(colors), maxColorValue = 255),
      error = function(error) NULL
    )
  } else {
    if (rlang::is_bare_list(colors) && all(lengths(colors) == 3L)) colors <- do.call(rbind, colors)
    if (length(dim(colors)) == 2L) table_colors(as.data.frame(colors), rownames(as.matrix(colors)))
  }
  if (is.null(found) || anyNA(colors)) {
    stop_argument(
      colors, "colors",
      "colours such as \"#FF0000\", a table of red, green and blue from 0 to 255, or a file of one"
    )
  }
  found
}

table_colors <- function(table, row_names) {
  table[] <- lapply(table, as.character)
  classes <- as_class_table(table)
  if (!is.null(classes$colors)) stats::setNames(classes$colors, classes$codes %||% row_names)
}

one_for_each_code <- function(stored, codes, arg) {
  if (length(stored) != length(codes)) {
    stop_value("There are {length(codes)} codes, but `{arg}` has {length(stored)}.")
  }
  if (!is.null(names(stored))) {
    if (!setequal(names(stored), codes)) {
      stop_value("`{arg}` names {list_some(setdiff(names(stored), codes))}, which the codes lack.")
    }
    stored <- stored[codes]
  }
  again <- anyDuplicated(stored)
  if (again > 0L) stop_value("`{arg}` gives {stored[[again]]} to two classes.")
  unname(stored)
}

# A void value is its own id, unless that would be a class's, as 0 is with `values = 1:3`.
void_ids_of <- function(labels) {
  void <- labels$void
  if (!is.null(void)) replace(void, void >= 0L & void < length(labels$codes), -1L)
}

native_labels <- function(labels) {
  by_colour <- !is.null(labels$colors)
  values <- if (by_colour) strtoi(substring(labels$colors, 2L), 16L) else as.integer(labels$values)
  void_ids <- as.integer(void_ids_of(labels))
  list(
    classes = length(labels$codes), values = values, ids = seq_along(values) - 1L,
    by_colour = by_colour, void_values = if (by_colour) integer() else as.integer(labels$void),
    void_ids = void_ids, padding = utils::head(c(void_ids, void_code_id(labels$codes)), 1L),
    pages = labels$pages, line = labels$line
  )
}

# `notes` are what the core says of the masks that `ids` came from.
labelled_mask <- function(ids, labels, notes) {
  void <- void_ids_of(labels)
  if (notes$unlabelled && length(native_labels(labels)$padding) == 0L) void <- -1L
  TensorMask(ids, labels$codes, unique(void))
}

inform_of_binary_masks <- function(labels) {
  classes <- if (is.null(labels$codes)) c("0", "1") else dQuote(labels$codes, FALSE)
  rlang::inform(
    c(
      sprintf("Black in masks is read as class %s, and white as %s.", classes[[1]], classes[[2]]),
      i = "To say so yourself, give `values = c(0, 255)`; for the other way round, `c(255, 0)`."
    ),
    class = "lazytorch_message"
  )
}
