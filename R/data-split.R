#' Split files into training and validation sets
#'
#' `RandomSplitter()` draws the validation set. `FileSplitter()` takes it from a list of names.
#'
#' The list has one name a line, with or without its extension. Where two folders hold the same
#' name, put the folder in front (`site1/a.png`). Blank lines are skipped, and files from Windows
#' and spreadsheets read as they do in [read_codes()]. Names that match no image draw a warning,
#' and it is an error if none matches.
#'
#' @param valid_pct A number from 0 to 1: the share for validation. The count is rounded down, but
#'   a share above 0 gets at least one of two or more files.
#' @param seed A whole number that fixes the split and leaves R's random numbers as they were, or
#'   `NULL` to draw from them, so that [set.seed()] fixes it.
#' @param fname A string: the file of names.
#' @returns A function for [DataBlock()]. It takes the items, and returns a list of two integer
#'   vectors: the positions of those for training, and of those for validation.
#' @examples
#' files <- paste0(letters[1:10], ".png")
#' RandomSplitter(0.2, seed = 1)(files)
#'
#' valid <- tempfile()
#' writeLines(c("b.png", "e"), valid)
#' FileSplitter(valid)(files)
#' @export
RandomSplitter <- function(valid_pct = 0.2, seed = NULL) {
  valid_pct <- check_number(valid_pct, 0, 1)
  if (!is.null(seed)) seed <- check_whole(seed)
  function(items) {
    n <- NROW(items)
    # 0.29 * 100 falls just short of 29.
    count <- max(floor(valid_pct * n + 1e-9), valid_pct > 0 && n > 1L)
    split_at(seq_len(n) %in% with_own_seed(seed, sample.int(n, count)))
  }
}

#' @rdname RandomSplitter
#' @export
FileSplitter <- function(fname) {
  file <- check_file(fname)
  entries <- read_entries(file)
  entries <- unique(entries[nzchar(entries)])
  if (length(entries) == 0L) stop_file("'{file}' lists no files for validation.")
  function(items) {
    if (!is.character(items)) stop_argument(items, "items", "file paths, for `FileSplitter()`")
    matches <- match_names(entries, items)
    unmatched <- entries[lengths(matches) == 0L]
    if (length(unmatched) == length(entries)) {
      stop_file(
        "No name in '{file}' matches an image.",
        i = "It lists {list_some(entries)}.",
        i = "The images are {list_some(basename(items))}."
      )
    }
    if (length(unmatched) > 0L) {
      warn_kind("file", "Some names in '{file}' match no image: {list_some(unmatched)}.")
    }
    split_at(seq_along(items) %in% unlist(matches))
  }
}

split_at <- function(is_valid) list(train = which(!is_valid), valid = which(is_valid))

# The generator is named, so that a seed means the same whatever RNGkind() the user has chosen.
with_own_seed <- function(seed, code) {
  if (is.null(seed)) {
    return(code)
  }
  global <- globalenv()
  kinds <- RNGkind()
  saved <- global[[".Random.seed"]]
  on.exit({
    suppressWarnings(do.call(RNGkind, as.list(kinds)))
    if (is.null(saved)) rm(".Random.seed", envir = global) else global[[".Random.seed"]] <- saved
  })
  set.seed(seed, "Mersenne-Twister", "Inversion", "Rejection")
  code
}

# For each name, the positions of the files whose path ends with it, extension aside.
match_names <- function(names, files) {
  names <- sub("^([.]/)+", "", chartr("\\", "/", names))
  files <- as_utf8(absolute_path(files))
  depths <- lengths(strsplit(sub("^/", "", names), "/", fixed = TRUE))
  matches <- vector("list", length(names))
  for (depth in unique(depths)) {
    pattern <- sprintf("^.*/((?:[^/]+/){%d}[^/]+)$", max(depth - 1L, 0L))
    ends <- sub(pattern, "\\1", files, perl = TRUE)
    positions <- split(rep(seq_along(files), 2L), c(ends, sub("[.][^./]+$", "", ends)))
    matches[depths == depth] <- positions[sub("^/", "", names[depths == depth])]
  }
  matches
}
