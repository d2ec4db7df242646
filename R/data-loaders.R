#' Load batches for training and validation
#'
#' Finds the files, checks that they exist and splits them. They are decoded, resized and augmented
#' on C++ threads as batches are asked for, two batches ahead. [set.seed()] fixes the split, the
#' order and the augmentation, at any number of threads.
#'
#' @section Looping:
#' `dls$train` and `dls$valid` act as lists of batches, so `length()`, `lapply()` and `for` work.
#' A batch is a list of `x`, a [TensorImage()] of batch x 3 x height x width, and `y`, a
#' [TensorMask()] of batch x height x width.
#'
#' Each `for (b in dls$train)` is a new epoch, with a new order and new augmentation. With
#' `dls$train[[i]]`, asking for batch 1 begins one. A bad file is an error for its batch alone.
#' `dls$train$items` and `dls$train$masks` are the files, and `dls$train$n` is their number.
#'
#' @param dblock A [DataBlock()].
#' @param source What the block's `get_items` takes, usually a string: the folder of images.
#' @param bs A whole number: the batch size.
#' @param path A string, kept as `dls$path`: the project's folder.
#' @param shuffle `TRUE` or `FALSE`: whether each training epoch has a new order.
#' @param drop_last `TRUE` or `FALSE`: whether training leaves out a last batch that is not full.
#'   It is kept if it is the only one, and always in validation.
#' @param num_workers A whole number of threads, or `NULL` for [lt_get_num_threads()]. With 0, one
#'   thread loads each batch when it is asked for, and none ahead.
#' @param val_bs A whole number: the batch size of validation, or `NULL` for `bs`.
#' @param device `"cpu"` or `"cuda"`: where the batches go. `NULL` is [default_device()].
#' @param ... Must be empty, but `SegmentationDataLoaders_from_label_func()` passes it on to
#'   `dataloaders()`.
#' @returns An object of class `DataLoaders`, with `$train`, `$valid`, `$bs`, `$path`, `$device`,
#'   `$vocab` (the codes) and `$void`. The last two can be assigned to.
#' @examples
#' path <- street_scenes(tempfile(), n = 10, size = c(48, 64))
#' dls <- SegmentationDataLoaders_from_label_func(
#'   path,
#'   fnames = get_image_files(file.path(path, "images")),
#'   label_func = function(x) file.path(path, "labels", paste0(x$stem, "_P.png")),
#'   codes = read_codes(file.path(path, "codes.txt")),
#'   bs = 4
#' )
#' dls
#' for (b in dls$train) print(b$x$shape)
#' dls$valid[[1]]$y$shape
#' @export
dataloaders <- function(dblock, source, bs = 64, path = ".", shuffle = TRUE, drop_last = shuffle,
                        num_workers = NULL, val_bs = NULL, device = NULL, ...) {
  check_no_dots(...)
  device <- check_device(device %||% default_device(), "device")
  check_class(dblock, "DataBlock", "a `DataBlock()`")
  if (missing(source)) stop_value("`source` is missing.", i = "Give the folder of images.")
  bs <- check_whole(bs, 1)
  val_bs <- check_whole(val_bs %||% bs, 1, arg = "val_bs")
  check_string(path)
  check_flag(shuffle)
  check_flag(drop_last)
  if (!is.null(num_workers)) num_workers <- check_whole(num_workers, 0, 1024)

  items <- find_items(dblock, source)
  images <- item_files(items, dblock$get_x, "get_x", "image")
  masks <- item_files(items, dblock$get_y, "get_y", "mask")
  if (any(images == masks)) {
    stop_value("`get_y` gives the image itself as the mask of '{images[images == masks][[1]]}'.")
  }
  parts <- split_items(items, dblock$splitter)
  warn_if_padding_is_a_class(dblock$labels, dblock$transforms)

  feed <- function(rows, bs, training) {
    whole <- length(rows) %/% bs
    new_feed(list(
      images = images[rows], masks = masks[rows], bs = bs,
      batches = if (training && drop_last) max(whole, 1L) else whole + (length(rows) %% bs > 0L),
      training = training, shuffle = training && shuffle, num_workers = num_workers,
      labels = dblock$labels, transforms = dblock$transforms, device = device
    ))
  }
  dls <- list(
    train = feed(parts$train, bs, TRUE), valid = feed(parts$valid, val_bs, FALSE),
    vocab = dblock$labels$codes, void = dblock$labels$void, bs = bs, path = path, device = device
  )
  structure(dls, class = "DataLoaders")
}

#' @rdname dataloaders
#' @param fnames A character vector: the image files.
#' @param label_func A function from an image's path to its mask's, as `get_y` in [DataBlock()].
#' @param shuffle_train The same as `shuffle`.
#' @inheritParams RandomSplitter
#' @inheritParams MaskBlock
#' @inheritParams DataBlock
#' @export
SegmentationDataLoaders_from_label_func <- function(path, fnames, label_func, valid_pct = 0.2,
                                                    seed = NULL, codes = NULL, item_tfms = NULL,
                                                    batch_tfms = NULL, bs = 64, val_bs = NULL,
                                                    shuffle_train = shuffle, void = NULL,
                                                    shuffle = TRUE, ...) {
  block <- DataBlock(
    blocks = c(ImageBlock(), MaskBlock(codes, void)),
    splitter = RandomSplitter(valid_pct, seed),
    get_y = check_function(label_func),
    item_tfms = item_tfms,
    batch_tfms = batch_tfms
  )
  dataloaders(block, fnames, bs = bs, path = path, shuffle = shuffle_train, val_bs = val_bs, ...)
}

warn_if_padding_is_a_class <- function(labels, transforms) {
  modes <- c(
    transforms$augment$pad_mode,
    if (identical(transforms$resize$method, "pad")) transforms$resize$pad_mode
  )
  if ("zeros" %in% modes && length(native_labels(labels)$padding) == 0L) {
    warn_kind(
      "padding",
      "With no void id, masks label the black padding as class 0.",
      i = "Give one to leave it out: `MaskBlock(codes, void = 255)`."
    )
  }
}

#' @export
`[[.DataLoaders` <- function(x, i, ...) {
  if (is.character(i)) check_choice(i, names(x), "A field of `DataLoaders`")
  value <- .subset2(x, i)
  if (identical(i, "device")) value <- device_or_cpu(value)
  if (is.environment(value)) new_loader(value) else value
}

#' @export
`$.DataLoaders` <- function(x, name) x[[name]]

#' @export
`[[<-.DataLoaders` <- function(x, i, value) {
  if (!isTRUE(i %in% c("vocab", "void"))) {
    stop_value("Only `$vocab` and `$void` can be set.", i = "Call `dataloaders()` again instead.")
  }
  labels <- if (i == "vocab") mask_labels(value, x$void) else mask_labels(x$vocab, value)
  with_setting(x, "labels", labels)
}

#' @export
`$<-.DataLoaders` <- function(x, name, value) `[[<-`(x, name, value) # nolint: object_name_linter.

#' @export
print.DataLoaders <- function(x, ...) {
  plan <- .subset2(x, "train")$plan
  writeLines(c(
    "<DataLoaders>",
    paste("  train:", format(x$train)),
    paste("  valid:", format(x$valid)),
    format_recipe(plan$labels, plan$transforms)
  ))
  invisible(x)
}

check_dls <- function(dls, arg = rlang::caller_arg(dls)) {
  check_class(dls, "DataLoaders", "the result of `dataloaders()`", arg)
}

# A copy with new feeds, so that the original and any loop over it go on as they were.
with_setting <- function(dls, name, value) {
  fields <- unclass(dls)
  for (part in c("train", "valid")) {
    plan <- fields[[part]]$plan
    plan[[name]] <- value
    fields[[part]] <- new_feed(plan)
  }
  fields[c("vocab", "void")] <- plan$labels[c("codes", "void")]
  fields$device <- plan$device
  structure(fields, class = class(dls))
}

dls_transforms <- function(dls) .subset2(check_dls(dls), "train")$plan$transforms

is_normalized <- function(dls) !is.null(dls_transforms(dls)$normalize)

with_normalization <- function(dls, stats) {
  transforms <- dls_transforms(dls)
  transforms$normalize <- Normalize_from_stats(stats)[[1]]
  with_setting(dls, "transforms", transforms)
}

# Back to 0-1, for an array of 3 x height x width with or without a batch axis in front.
denormalize <- function(dls, images) {
  stats <- dls_transforms(dls)$normalize
  if (!is.null(stats)) {
    samples <- if (length(dim(images)) == 4L) dim(images)[[1]] else 1L
    images <- images * rep(stats$std, each = samples) + rep(stats$mean, each = samples)
  }
  pmin(pmax(images, 0), 1)
}

#' Take one batch
#'
#' Loads the first batch of a fresh epoch. A loop that is under way is not disturbed.
#'
#' @param object The result of [dataloaders()], for a training batch, or its `$train` or `$valid`.
#' @param convert `TRUE` for R arrays, or `FALSE` for tensors.
#' @returns A list of `x` and `y`. As tensors, they are a [TensorImage()] of batch x 3 x height x
#'   width and a [TensorMask()] of batch x height x width. Converted, `x` is a list of arrays of
#'   height x width x 3, and `y` an integer array of batch x height x width, as in fastai for R.
#' @examples
#' path <- street_scenes(tempfile(), n = 5, size = c(48, 64))
#' dls <- SegmentationDataLoaders_from_label_func(
#'   path, get_image_files(file.path(path, "images")),
#'   function(x) file.path(path, "labels", paste0(x$stem, "_P.png")),
#'   codes = read_codes(file.path(path, "codes.txt")), bs = 2
#' )
#' str(one_batch(dls))
#' one_batch(dls, convert = FALSE)[[1]]$shape
#' @export
one_batch <- function(object, convert = TRUE) {
  check_flag(convert)
  loader <- if (inherits(object, "DataLoader")) object else check_dls(object)$train
  plan <- attr(loader, "feed")$plan
  if (plan$batches == 0L) stop_value("The validation set is empty.")
  batch <- take_batch(new_epoch(plan), 1L, ahead = 0L)
  if (!convert) {
    return(batch)
  }
  images <- aperm(as.array(batch$x), c(3L, 4L, 2L, 1L))
  masks <- as.array(batch$y)
  list(
    x = lapply(seq_len(nrow(masks)), function(i) array(images[, , , i], dim(images)[1:3])),
    y = array(as.integer(masks), dim(masks))
  )
}
