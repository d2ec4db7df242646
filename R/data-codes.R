#' Read class codes from a text file
#'
#' Reads one class name a line. The first line names the mask value 0, the second 1, and so on, so
#' the file must have no header.
#'
#' Files saved on Windows or by a spreadsheet read the same: byte order marks, UTF-16,
#' Windows-1252, any line ending, quotes, stray spaces and blank lines at the end are all dealt
#' with. A blank line before a name, a repeated name and a table of several columns are errors,
#' because the ids would be a guess.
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
  entries <- read_entries(file)
  refuse <- function(problem, advice) stop_file("'{file}' {problem}.", i = "{advice}")
  filled <- entries[nzchar(entries)]
  for (separator in c("\t", ";", ",")) {
    if (length(filled) > 0L && all(grepl(separator, filled, fixed = TRUE))) {
      refuse(
        paste("has several columns, as in", encodeString(filled[[1]], quote = '"')),
        "Keep one class name a line, or read the table yourself and pass its column of names."
      )
    }
  }
  tidy_codes(entries, "line", refuse)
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
