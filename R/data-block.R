#' Say what the inputs and targets are
#'
#' The `blocks` of a [DataBlock()]: images go in, and masks are predicted. See [read_image()] for
#' the files that each accepts.
#'
#' @param codes A character vector of class names: that of the mask value 0, of 1, and so on. Any
#'   other value in a mask is an error. With `NULL`, values are not checked.
#' @param void Whole numbers: mask values outside the codes, such as 255, that mark pixels to leave
#'   out of losses and metrics. A code called Void needs no mention here.
#' @returns A block, for use within `c()` or `list()`.
#' @examples
#' c(ImageBlock(), MaskBlock(c("Background", "Cell"), void = 255))
#' @export
MaskBlock <- function(codes = NULL, void = NULL) {
  labels <- mask_labels(codes, void)
  new_step("lazytorch_block", "mask", codes = labels$codes, void = labels$void)
}

#' @rdname MaskBlock
#' @export
ImageBlock <- function() new_step("lazytorch_block", "image")

#' Describe a segmentation data set
#'
#' A recipe for finding images and masks, splitting them and transforming them. Nothing is read
#' until it is given to [dataloaders()].
#'
#' @param blocks `c(ImageBlock(), MaskBlock(codes))`.
#' @param get_items A function from the `source` of [dataloaders()] to the items, such as
#'   [get_image_files()]. With `NULL`, the source is the items: a vector, a list or a data frame.
#' @param splitter A function from the items to a list of two vectors: the positions, counted from
#'   1, for training and for validation. The default is [RandomSplitter()].
#' @param get_y A function from one item to the path of its mask. An item that is a path is a string
#'   that also has `$stem`, `$suffix`, `$name` and `$parent`. A data frame's items are its rows.
#' @param get_x A function from one item to the path of its image, or `NULL` if the item is that.
#' @param item_tfms,batch_tfms A transform, or any nesting of lists of them. Wherever they are
#'   given, [Resize()] comes first, then [aug_transforms()], then [Normalize_from_stats()], and
#'   each may be given once.
#' @param ... Must be empty.
#' @returns An object of class `DataBlock`.
#' @examples
#' path <- street_scenes(tempfile(), n = 10)
#' block <- DataBlock(
#'   blocks = c(ImageBlock(), MaskBlock(read_codes(file.path(path, "codes.txt")))),
#'   get_items = get_image_files,
#'   splitter = FileSplitter(file.path(path, "valid.txt")),
#'   get_y = function(x) file.path(path, "labels", paste0(x$stem, "_P", x$suffix)),
#'   batch_tfms = list(aug_transforms(size = c(48, 64)), Normalize_from_stats(imagenet_stats()))
#' )
#' dataloaders(block, file.path(path, "images"), bs = 4)
#' @export
DataBlock <- function(blocks = NULL, get_items = NULL, splitter = NULL, get_y = NULL, get_x = NULL,
                      item_tfms = NULL, batch_tfms = NULL, ...) {
  check_no_dots(...)
  wanted <- "`c(ImageBlock(), MaskBlock(codes))`"
  blocks <- flatten_steps(blocks, "lazytorch_block", wanted, "blocks")
  if (!identical(names(blocks), c("image", "mask"))) stop_value("`blocks` must be {wanted}.")
  block <- list(
    labels = mask_labels(blocks$mask$codes, blocks$mask$void),
    get_items = if (is.null(get_items)) identity else check_function(get_items),
    splitter = if (is.null(splitter)) RandomSplitter() else check_function(splitter),
    get_y = check_function(get_y),
    get_x = if (is.null(get_x)) identity else check_function(get_x),
    transforms = collect_transforms(item_tfms, batch_tfms)
  )
  structure(block, class = "DataBlock")
}

#' @export
print.DataBlock <- function(x, ...) {
  writeLines(c("<DataBlock> of images and masks", format_recipe(x$labels, x$transforms)))
  invisible(x)
}

format_recipe <- function(labels, transforms) {
  codes <- labels$codes
  lines <- c(
    if (!is.null(codes)) sprintf("%d codes: %s", length(codes), toString(codes, width = 200L)),
    if (!is.null(labels$void)) paste("Void ids:", toString(labels$void)),
    vapply(transforms, format, character(1))
  )
  strwrap(lines, indent = 2L, exdent = 4L)
}

find_items <- function(block, source) {
  items <- block$get_items(source)
  if (is.factor(items)) items <- as.character(items)
  if (!is.null(items) && !is.atomic(items) && !is.list(items)) {
    stop_value("The items must be a vector, a list or a data frame, not {describe(items)}.")
  }
  if (NROW(items) == 0L) {
    stop_file("There are no images in {quote_or(source, '`source`')}.")
  }
  if (rlang::is_string(items) && dir.exists(items)) {
    stop_value("'{items}' is a folder.", i = "Give `get_items = get_image_files` to `DataBlock()`.")
  }
  if (is.list(items) && !is.object(items) && all(vapply(items, rlang::is_string, logical(1)))) {
    items <- unlist(items)
  }
  if (is.character(items) && is.null(dim(items))) as_path(items) else items
}

quote_or <- function(x, otherwise) if (rlang::is_string(x)) paste0("'", x, "'") else otherwise

item_label <- function(item, i) quote_or(item, paste("item", i))

# The file that `getter` gives for each item. All must exist, so that none fails an hour in.
item_files <- function(items, getter, arg, role) {
  files <- character(NROW(items))
  for (i in seq_along(files)) {
    item <- if (is.null(dim(items))) items[[i]] else items[i, , drop = FALSE]
    file <- withCallingHandlers(
      getter(item),
      error = function(e) stop_value("`{arg}` failed for {item_label(item, i)}.", parent = e)
    )
    if (is.factor(file)) file <- as.character(file)
    if (!rlang::is_string(file)) {
      stop_value("`{arg}` gave {describe(file)} for {item_label(item, i)}, not one file path.")
    }
    files[[i]] <- file
  }
  files <- absolute_path(files)
  absent <- files[!file.exists(files)]
  if (length(absent) > 0L) {
    stop_file(
      "Can't find {length(absent)} of the {length(files)} {role} files: {list_some(absent)}.",
      i = if (role == "mask") "`get_y` must turn an image's path into that of its mask."
    )
  }
  files
}

split_items <- function(items, splitter) {
  n <- NROW(items)
  parts <- splitter(items)
  is_positions <- function(part) is_whole(part) && all(part >= 1 & part <= n)
  if (!is.list(parts) || length(parts) != 2L || !all(vapply(parts, is_positions, logical(1)))) {
    stop_value(
      "`splitter` must return a list of two vectors of positions from 1 to {n}.",
      i = "To use one of the package's, call it: `splitter = RandomSplitter()`."
    )
  }
  if (setequal(names(parts), c("train", "valid"))) parts <- parts[c("train", "valid")]
  if (length(parts[[1]]) == 0L) stop_value("`splitter` left none of the {n} items for training.")
  list(train = parts[[1]], valid = parts[[2]])
}
