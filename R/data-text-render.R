#' Draw lines of text to train on
#'
#' Writes each string as a PNG image beside its transcript (`line_00001.png` and
#' `line_00001.gt.txt`), which is how [TextLineBlock()] looks for them. Rendered lines can stand in
#' for real ones, or be added to a few of those.
#'
#' @param text Strings: one line each.
#' @param dir A string: a folder that is new or empty.
#' @param family,font The font of each line, recycled, as in [graphics::par()]: a family such as
#'   `"serif"`, and a whole number from 1 to 4 for plain, bold, italic or both. The families of
#'   [grDevices::Hershey], such as `"HersheySerif"`, need no fonts installed, but have only Latin-1.
#' @return `dir`, invisibly.
#' @examples
#' path <- render_text_lines(c("One line,", "and another."), family = "HersheySerif", font = 1:2)
#' list.files(path)
#' @export
render_text_lines <- function(text, dir = tempfile("text_lines"), family = "sans", font = 1) {
  if (has_ranks()) {
    return(write_once(dir, render_text_lines(text, dir, family, font)))
  }
  text <- as_sentences(text, "text")
  root <- path.expand(check_string(dir))
  if (length(as_sentences(family, "family")) == 0L) stop_argument(family, "family", "strings")
  font <- as_scalars(font)
  if (!is.numeric(font) || length(font) == 0L || !all(font %in% 1:4)) {
    stop_argument(font, "font", "whole numbers from 1 to 4")
  }
  family <- rep_len(family, length(text))
  font <- rep_len(font, length(text))
  is_vector <- startsWith(family, "Hershey")
  for (i in which(grepl("\\v", text, perl = TRUE) | nchar(text) > 500L)) {
    stop_value("String {i} of {.arg text} is not one line of up to 500 characters.")
  }
  for (i in which(is_vector & is.na(iconv(text, "UTF-8", "latin1")))) {
    stop_value(
      "{.val {family[[i]]}} lacks a character of string {i}. Use a family such as \"sans\"."
    )
  }
  if (length(list.files(root)) > 0L) {
    stop_file("'{root}' already holds files.", i = "Choose a new or empty folder.")
  }
  dir.create(root, showWarnings = FALSE, recursive = TRUE)
  stems <- file.path(root, sprintf("line_%05d", seq_along(text)))
  # In those fonts, a backslash begins an escape.
  drawn <- ifelse(is_vector, gsub("\\", "\\\\", text, fixed = TRUE), text)
  for (i in seq_along(text)) {
    draw_text_line(drawn[[i]], paste0(stems[[i]], ".png"), family[[i]], font[[i]])
    writeLines(text[[i]], paste0(stems[[i]], ".gt.txt"), useBytes = TRUE)
  }
  invisible(dir)
}

# In type of 12 points, on a strip of 20. A first, small picture is there to measure the text on.
draw_text_line <- function(text, file, family, font) {
  height <- 20 / 72
  on_strip <- function(width) {
    close_file <- open_picture(file, c(width, height), 200)
    on.exit(close_file())
    graphics::par(mai = rep(0, 4), family = family, font = font)
    graphics::plot.new()
    withCallingHandlers(
      graphics::text(0.5, 0.5, text),
      error = function(e) stop_value("Can't draw in {.val {family}}, font {font}.", parent = e)
    )
    graphics::strwidth(text, "inches")
  }
  width <- on_strip(height)
  on_strip(width + height)
}
