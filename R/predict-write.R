#' Write a mask to a file
#'
#' Writes ids as grey levels, in 8 bits if they fit, so that [read_mask()] gives them back. With
#' `colors` they are the indices of a palette: the same ids, in a picture that can be looked at. The
#' file is replaced only once the new one is whole.
#'
#' `NA` becomes 255, or 65535 in 16 bits, which a TIFF file notes as its no-data value. A PNG file
#' shows it as transparent, and is read back with `void = 255`. It has no negative numbers, so there
#' a negative void id becomes that value too.
#'
#' @param mask A matrix of ids, such as an element of what [predict()][predict.lazytorch_learner]
#'   gives, or a [TensorMask()] of height x width.
#' @param path A string: the file, ending in `.png`, `.tif` or `.tiff`.
#' @param colors `TRUE` for the colours of [show_batch()], or a colour for each id as in
#'   [MaskBlock()], or `NULL` for grey levels.
#' @returns `path`, invisibly.
#' @examples
#' file <- tempfile(fileext = ".png")
#' write_mask(matrix(c(0, 1, 2, 1), 2), file, colors = c("black", "red", "blue"))
#' read_mask(file)
#' @export
write_mask <- function(mask, path, colors = NULL) {
  png <- is_png_name(check_string(path))
  if (rlang::is_bare_list(mask) && length(mask) == 1L) mask <- mask[[1]]
  ids <- if (is_tensor(mask)) as.array(mask) else mask
  known <- if (is.numeric(ids) || is.logical(ids)) unique(as.double(ids[!is.na(ids)]))
  if (!is.matrix(ids) || length(ids) == 0L || !is_whole(known)) {
    stop_argument(mask, "mask", "a matrix of ids, which are whole numbers")
  }
  storage.mode(ids) <- "integer"
  if (png) {
    unwritable <- known[known < 0 & known %in% attr(mask, "void")]
    if (length(unwritable) > 0L) ids[ids %in% unwritable] <- NA
    known <- setdiff(known, unwritable)
  }
  format <- id_format(c(0, known), anyNA(ids))
  if (png && format$type == "int32") {
    stop_value(
      "A PNG file holds ids from 0 to 65535, and these run from {min(known)} to {max(known)}.",
      i = "Write a TIFF file."
    )
  }
  if (!is.null(colors) && !isFALSE(colors)) {
    format$palette <- mask_palette(colors, known, mask, format)
  }
  write_map(path, dim(ids), format, function(write) write(ids, 0L))
}

is_png_name <- function(path) {
  suffix <- tolower(as_path(path)$suffix)
  if (!suffix %in% c(".png", ".tif", ".tiff")) {
    stop_value("'{path}' must end in .png, .tif or .tiff, which keep every value as it is.")
  }
  suffix == ".png"
}

# The narrowest type that holds the ids, and a value beyond them for NA.
id_format <- function(ids, has_na) {
  beyond <- c(uint8 = 255, uint16 = 65535, int32 = .Machine$integer.max)
  type <- names(beyond)[[if (min(ids) < 0) 3L else min(which(max(ids) + has_na <= beyond), 3L)]]
  list(bands = 1L, type = type, no_data = if (has_na) beyond[[type]])
}

# Red, green and blue for each of 256 indices.
mask_palette <- function(colors, ids, mask, format) {
  if (format$type != "uint8") stop_value("`colors` needs ids from 0 to 255.")
  codes <- attr(mask, "codes")
  void <- c(attr(mask, "void"), format$no_data)
  palette <- class_key(0:255, codes, void)$colour
  if (!isTRUE(colors)) {
    colors <- check_colors(colors)
    if (!is.null(codes)) colors <- one_for_each_code(colors, codes, "colors")
    if (any(setdiff(ids, void) >= length(colors))) {
      stop_value("`colors` has {length(colors)} colour{?s}, and the ids go up to {max(ids)}.")
    }
    palette[seq_along(colors)] <- colors
  }
  grDevices::col2rgb(palette[1:256])
}

# `fill(write)` calls `write(rows, top)` down the map. `like` is a file that may be a GeoTIFF.
write_map <- function(path, size, format, fill, like = NULL) {
  format <- list(
    size = size, bands = format$bands, type = format$type, no_data = format$no_data,
    palette = as.integer(format$palette), png = is_png_name(path), like = like
  )
  write_atomically(path, function(partial) {
    file <- native_open_map_file(partial, format)
    on.exit(native_close_map_file(file, FALSE))
    fill(function(rows, top) native_write_map_rows(file, rows))
    native_close_map_file(file, TRUE)
  })
}
