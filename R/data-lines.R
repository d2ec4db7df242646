# Lists and tables (class codes, validation files, labels) come from editors and spreadsheets on
# every system. This is the one place that turns them into clean UTF-8.

max_list_bytes <- 2^28

check_file <- function(path, arg = rlang::caller_arg(path)) {
  file <- path.expand(check_string(path, arg))
  if (dir.exists(file)) stop_file("`{arg}` must be a file, but '{file}' is a folder.")
  if (!file.exists(file)) stop_file("The file '{file}' does not exist.")
  file
}

# One clean entry for each line of the file; a blank line gives "".
read_entries <- function(file) clean_entries(read_text_lines(file))

read_text_lines <- function(file) {
  size <- file.size(file)
  if (size > max_list_bytes) stop_file("'{file}' is over 256 MiB, too large for a list of names.")
  if (size == 0) {
    return(character())
  }
  if (file.access(file, 4L) != 0L) stop_file("There is no permission to read '{file}'.")
  text <- decode_text(readBin(file, "raw", size), file)
  # Byte order marks, zero-width spaces and the end-of-file mark of DOS are all invisible.
  text <- gsub("[\ufeff\u200b\u001a]", "", text, perl = TRUE)
  strsplit(gsub("\r\n?", "\n", text, perl = TRUE), "\n", fixed = TRUE)[[1]]
}

decode_text <- function(bytes, file) {
  start <- paste(utils::head(bytes, 2L), collapse = "")
  if (start %in% c("fffe", "feff")) {
    encoding <- if (start == "fffe") "UTF-16LE" else "UTF-16BE"
    bytes <- iconv(list(bytes), encoding, "UTF-8", toRaw = TRUE)[[1]]
  }
  if (is.null(bytes) || any(bytes == as.raw(0L))) {
    stop_file("'{file}' is not plain text.", i = "Save it as UTF-8 text, with one name a line.")
  }
  comparable(rawToChar(bytes))
}

# Bytes that are not UTF-8 are taken for Windows-1252, which Excel writes in western locales.
as_utf8 <- function(x) {
  legacy <- !validUTF8(x)
  x[legacy] <- iconv(x[legacy], "CP1252", "UTF-8", sub = "?")
  unmarked <- Encoding(x) == "unknown"
  if (any(unmarked)) Encoding(x[unmarked]) <- "UTF-8"
  enc2utf8(x)
}

# macOS writes an accent apart from its letter, and keyboards write the two as one character.
comparable <- function(x) utf8::utf8_normalize(as_utf8(x))

clean_entries <- function(x) {
  if (length(x) == 0L) {
    return(character())
  }
  # readLines() leaves a byte order mark in.
  x <- gsub("\ufeff", "", comparable(x), fixed = TRUE)
  # Spreadsheets write a separator for each empty column.
  x <- gsub("^[\\s\u00a0,;]+|[\\s\u00a0,;]+$", "", x, perl = TRUE)
  quoted <- grepl('^"([^"]|"")*"$', x)
  inside <- substr(x[quoted], 2L, nchar(x[quoted]) - 1L)
  x[quoted] <- trimws(gsub('""', '"', inside, fixed = TRUE))
  x
}
