#' Read an image or a mask
#'
#' These use the loader's own decoders, so they show what a model will be given. The format, PNG or
#' JPEG, is told from the content and not the extension. A file may have 65,536 pixels a side and
#' 2^28 in all. One that is truncated or corrupt is an error.
#'
#' **Images** have three channels: grey is repeated, a palette is expanded, CMYK is converted and
#' alpha is dropped. Values are scaled to 0-1 by the bit depth, and 16 bits are kept. A JPEG is
#' turned upright by its EXIF tag. Gamma and colour profiles are not applied.
#'
#' **Masks** must be PNG, since JPEG compression changes values. The ids are the grey levels, or the
#' indices of a palette, as stored. An RGB file is accepted only if it is grey throughout.
#'
#' @param path A string: the file.
#' @inheritParams MaskBlock
#' @returns `read_image()` gives a float32 [TensorImage()] of 3 x height x width, and `read_mask()`
#'   an int64 [TensorMask()] of height x width.
#' @examples
#' path <- street_scenes(tempfile(), n = 2)
#' read_image(file.path(path, "images", "scene_0001.png"))$shape
#' codes <- read_codes(file.path(path, "codes.txt"))
#' mask <- read_mask(file.path(path, "labels", "scene_0001_P.png"), codes)
#' table(codes[as.array(mask) + 1])
#' @export
read_image <- function(path) {
  TensorImage(native_read_image(path.expand(check_string(path)), list())[[1]]$squeeze(0L))
}

#' @rdname read_image
#' @export
read_mask <- function(path, codes = NULL, void = NULL) {
  file <- path.expand(check_string(path))
  labels <- mask_labels(codes, void)
  TensorMask(native_read_mask(file, native_labels(labels)), labels$codes, labels$void)
}

# What a mask may hold.
mask_labels <- function(codes, void) {
  if (!is.null(codes)) codes <- check_codes(codes)
  void <- if (length(void) > 0L) unique(check_wholes(void))
  named <- void[void >= 0L & void < length(codes)]
  if (length(named) > 0L) {
    stop_value(
      "`void` is for values outside the codes, but {named[[1]]} is '{codes[[named[[1]] + 1L]]}'.",
      i = "To leave out a class that has a code, name it Void."
    )
  }
  list(codes = codes, void = void)
}

native_labels <- function(labels) {
  void <- as.integer(labels$void)
  padding <- utils::head(c(void, void_code_id(labels$codes)), 1L)
  list(classes = length(labels$codes), void = void, padding = padding)
}

# One file, whole, at the scale of validation and normalised as the loader's batches are.
prediction_input <- function(dls, path) {
  read <- native_read_image(path.expand(check_string(path)), dls_transforms(dls))
  list(x = TensorImage(read[[1]]), size = read[[2]])
}
