# A text file's cells as a data frame of strings, with any header as its first row. Blank rows,
# blank columns, comments and a title above the table are left out.
read_table <- function(file, separators = c("\t", ";", ",", "|", "")) {
  lines <- read_text_lines(file)
  lines <- lines[nzchar(clean_entries(lines)) & !grepl("^\\s*(# |sep=.\\s*$)", lines)]
  if (length(lines) == 0L) stop_file("'{file}' is empty.")
  for (separator in separators) {
    cells <- split_cells(lines, separator)
    filled <- rowSums(cells != "")
    if (ncol(cells) > 1L && mean(filled > 1L) > 0.5) {
      cells <- cells[cumsum(filled > 1L) > 0L, , drop = FALSE]
      return(as.data.frame(cells[, colSums(cells != "") > 0L, drop = FALSE]))
    }
  }
  data.frame(V1 = clean_entries(lines))
}

split_cells <- function(lines, separator) {
  rows <- lapply(lines, function(line) {
    suppressWarnings(scan(
      text = line, what = "", sep = separator, quote = "\"", na.strings = character(),
      quiet = TRUE, encoding = "UTF-8"
    ))
  })
  width <- max(lengths(rows))
  cells <- unlist(lapply(rows, function(row) c(row, character(width - length(row)))))
  matrix(trimws(cells, whitespace = "[\\h\\v]"), ncol = width, byrow = TRUE)
}

with_header <- function(table) {
  stats::setNames(table[-1L, , drop = FALSE], unlist(table[1L, ]))
}

is_whole_text <- function(x) grepl("^[-+]?[0-9]{1,9}([.,]0+)?$", x)

as_whole_text <- function(x) as.integer(sub("[.,].*", "", x))

# "#RRGGBB" for a colour that is written in one cell, and NA for anything else.
cell_colors <- function(x) {
  levels <- utils::strcapture(
    "^(?:rgb)?[[( ]*([0-9]{1,3})[-, ]+([0-9]{1,3})[-, ]+([0-9]{1,3})[]) ]*$", x,
    data.frame(r = 0L, g = 0L, b = 0L),
    perl = TRUE
  )
  ifelse(grepl("^#[0-9A-Fa-f]{6}(FF|ff)?$", x), toupper(substr(x, 1L, 7L)), level_colors(levels))
}

level_colors <- function(levels) {
  valid <- Reduce(`&`, lapply(levels, `%in%`, 0:255))
  ifelse(valid, sprintf("#%02X%02X%02X", levels[[1]], levels[[2]], levels[[3]]), NA_character_)
}

# The `codes`, `values` and `colors` that a table of strings holds, in the order of the values. Any
# that it lacks are NULL.
as_class_table <- function(table) {
  names(table) <- tolower(names(table))
  is_number <- vapply(table, function(x) all(is_whole_text(x)), NA)
  is_colour <- vapply(table, function(x) !anyNA(cell_colors(x)), NA)
  numbers <- lapply(table[is_number], as_whole_text)
  levels <- colour_columns(numbers)
  colors <- if (any(is_colour)) {
    cell_colors(table[[which(is_colour)[[1]]]])
  } else if (length(levels) == 3L) {
    level_colors(numbers[levels])
  }
  numbers <- numbers[setdiff(seq_along(numbers), levels)]
  numbers <- numbers[!names(numbers) %in% c("a", "alpha") & !vapply(numbers, anyDuplicated, 0L)]
  values <- named_or_only(numbers, "id|value|index|code|label|class")
  codes <- named_or_only(as.list(table[!is_number & !is_colour]), "name|class|label|code")
  rows <- order(values %||% seq_len(nrow(table)))
  list(codes = codes[rows], values = values[rows], colors = if (!anyNA(colors)) colors[rows])
}

# The places of red, green and blue among columns of numbers.
colour_columns <- function(numbers) {
  named <- match(c("r", "g", "b"), sub("^(r)ed$|^(g)reen$|^(b)lue$", "\\1\\2\\3", names(numbers)))
  if (!anyNA(named)) {
    return(named)
  }
  n <- length(numbers)
  if (n > 3L && all(numbers[[n]] == 255L)) n <- n - 1L
  if (n %in% 3:4) n - 2:0 else integer()
}

named_or_only <- function(columns, pattern) {
  if (length(columns) > 1L) columns <- columns[grepl(pattern, names(columns))]
  if (length(columns) > 1L) columns <- columns[grepl("name", names(columns))]
  if (length(columns) == 1L) columns[[1]]
}

read_class_table <- function(file, ...) {
  table <- read_table(file, ...)
  # Every row of data has a number or a colour.
  first <- unlist(table[1L, ])
  has_header <- nrow(table) > 1L && !any(is_whole_text(first) | !is.na(cell_colors(first)))
  if (has_header) table <- with_header(table)
  odd <- lapply(table, function(x) if (mean(is_whole_text(x)) >= 0.5) x[!is_whole_text(x)])
  c(as_class_table(table), list(columns = ncol(table), odd = unlist(odd, use.names = FALSE)))
}

# For the argument `arg` of MaskBlock(), named by class.
class_table_column <- function(path, arg, what) {
  file <- check_file(path, arg)
  classes <- read_class_table(file)
  if (!is.null(classes$codes)) classes$codes <- clean_entries(classes$codes)
  if (is.null(classes[[arg]])) {
    stop_file(
      "Can't tell which column of '{file}' has the classes' {what}.",
      x = if (length(classes$odd) > 0L) "A column of numbers has {.val {classes$odd[[1]]}} in it.",
      i = "Each row needs a name, and a whole number or red, green and blue from 0 to 255."
    )
  }
  stats::setNames(classes[[arg]], classes$codes)
}
