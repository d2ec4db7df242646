#' Read class codes from a text file
#'
#' Reads one class name a line. The first line names the mask value 0, the second 1, and so on, so
#' the file must have no header. A table of names with their ids, which count from 0, or with their
#' colours may have one, and its columns may be parted by commas, semicolons or tabs.
#'
#' Files saved on Windows or by a spreadsheet read the same: byte order marks, UTF-16,
#' Windows-1252, any line ending, quotes, stray spaces and blank lines are all dealt with. A
#' repeated name, and a table that does not show which column is which, are errors, because the ids
#' would be a guess.
#'
#' @param path A string: the file.
#' @returns A character vector.
#' @examples
#' file <- tempfile(fileext = ".txt")
#' writeLines(c("Sky", "Road ", "Void", ""), file)
#' read_codes(file)
#' @export
read_codes <- function(path) {
  file <- check_file(path)
  refuse <- function(problem, advice) stop_file("'{file}' {problem}.", i = "{advice}")
  entries <- read_entries(file)
  entries <- entries[nzchar(entries)]
  classes <- if (length(entries) > 0L) read_class_table(file, c("\t", ";", ","))
  if (isTRUE(classes$columns > 1L)) {
    return(tidy_codes(table_codes(classes, entries, refuse), "row", refuse))
  }
  header <- "^(id[,;\t ]*)?(class|label|code)?[ _]?(id|names?|codes?|classes|class|labels)$"
  if (grepl(header, tolower(entries[1]))) {
    refuse(
      paste("begins with", encodeString(entries[[1]], quote = '"'), "which looks like a header"),
      "The first line names the mask value 0, so remove a header or rename that class."
    )
  }
  tidy_codes(entries, "name", refuse)
}

table_codes <- function(classes, lines, refuse) {
  if (is.null(classes$codes) || is.null(classes$values %||% classes$colors)) {
    refuse(
      paste("has several columns, as in", encodeString(lines[[1]], quote = '"')),
      "Keep one class name a line, or a name and its id."
    )
  }
  ids <- classes$values
  if (is.null(classes$colors) && !identical(ids, seq_along(ids) - 1L)) {
    refuse(
      paste0("has the ids ", toString(ids, width = 60L), ", which do not count from 0"),
      "Give the file to `MaskBlock()` or `read_mask()` as `values =`, in place of the codes."
    )
  }
  classes$codes
}

check_codes <- function(codes, arg = rlang::caller_arg(codes)) {
  force(arg)
  if (is.list(codes) && !is.object(codes) && all(vapply(codes, rlang::is_string, logical(1)))) {
    codes <- as.character(codes)
  }
  if (!is.character(codes) && !is.factor(codes)) {
    stop_argument(codes, arg, "a character vector of class names")
  }
  refuse <- function(problem, advice) stop_value("`{arg}` {problem}.", i = "{advice}")
  if (anyNA(codes)) {
    refuse(paste("is NA at position", which(is.na(codes))[[1]]), "Give every class a name.")
  }
  tidy_codes(clean_entries(as.character(codes)), "position", refuse)
}

tidy_codes <- function(codes, unit, refuse) {
  codes <- codes[seq_len(max(0L, which(nzchar(codes))))]
  if (length(codes) == 0L) {
    refuse("has no class names", "Give one name for each mask value, starting with that of 0.")
  }
  if (!all(nzchar(codes))) {
    refuse(
      paste("is blank at", unit, which(!nzchar(codes))[[1]]),
      "A name's place sets its class id, so remove the blank or name that class."
    )
  }
  again <- anyDuplicated(codes)
  if (again > 0L) {
    name <- codes[[again]]
    refuse(
      sprintf('has "%s" twice, at %ss %d and %d', name, unit, match(name, codes), again),
      "Give every class a name of its own."
    )
  }
  codes
}
