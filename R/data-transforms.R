# A block or a transform is a list of settings. It is handed out inside another list, so that it
# stays in one piece under c().
new_step <- function(class, kind, ...) {
  step <- structure(list(...), kind = kind, class = c(class, "lazytorch_step"))
  structure(list(step), class = "lazytorch_steps")
}

# The steps in any nesting of lists, named by their kind.
flatten_steps <- function(x, class, wanted, arg) {
  if (inherits(x, class)) {
    return(stats::setNames(list(x), attr(x, "kind")))
  }
  if (inherits(x, "lazytorch_step") || !(is.list(x) || is.null(x))) stop_argument(x, arg, wanted)
  do.call(c, c(list(list()), lapply(unname(unclass(x)), flatten_steps, class, wanted, arg)))
}

step_makers <- c(
  image = "ImageBlock", mask = "MaskBlock",
  resize = "Resize", augment = "aug_transforms", normalize = "Normalize_from_stats"
)

#' @export
format.lazytorch_step <- function(x, ...) {
  settings <- Filter(Negate(is.null), unclass(x))
  values <- vapply(settings, function(value) deparse1(value, control = NULL), character(1))
  arguments <- toString(sprintf("%s = %s", names(values), values))
  paste0(step_makers[[attr(x, "kind")]], "(", arguments, ")")
}

#' @export
print.lazytorch_step <- function(x, ...) {
  writeLines(strwrap(format(x), exdent = 2L))
  invisible(x)
}

#' @export
print.lazytorch_steps <- function(x, ...) {
  for (step in x) print(step)
  invisible(x)
}

collect_transforms <- function(item_tfms, batch_tfms) {
  wanted <- "made of calls to `Resize()`, `aug_transforms()` and `Normalize_from_stats()`"
  transforms <- c(
    flatten_steps(item_tfms, "lazytorch_transform", wanted, "item_tfms"),
    flatten_steps(batch_tfms, "lazytorch_transform", wanted, "batch_tfms")
  )
  again <- names(transforms)[duplicated(names(transforms))]
  if (length(again) > 0L) stop_value("`{step_makers[[again[[1]]]]}()` can be given only once.")
  transforms
}

check_image_size <- function(size, min = 1L) {
  size <- check_wholes(size, 2L, min)
  if (max(size) > 2^16 || prod(size) > 2^28) {
    stop_argument(size, "size", "at most 65536 pixels a side and 2^28 in all")
  }
  size
}

pad_modes <- c("reflection", "border", "zeros")

#' Bring images to one size
#'
#' Images are resampled with an antialiased bilinear filter, and masks by nearest neighbour. With
#' [aug_transforms()] as well, both are applied in one resampling.
#'
#' @section Padding in masks:
#' `"reflection"` mirrors the labels along with the pixels. `"border"` and `"zeros"` show nothing
#' real, so the mask is void there: it gets the first `void` id of [MaskBlock()], or else the code
#' called Void. With neither, `"border"` repeats the label at the edge, and `"zeros"` gives class 0,
#' with a warning.
#'
#' @param size One whole number for a square, or the height and the width, as a vector or a list.
#' @param method A string. `"crop"` keeps the proportions and cuts off the excess, and `"pad"` keeps
#'   them and fills what is missing; both take the centre in validation and a random place in
#'   training. `"squish"` stretches the image.
#' @param pad_mode A string: what lies beyond the image's edge. `"reflection"` mirrors the image,
#'   `"border"` repeats its edge, and `"zeros"` is black.
#' @param ... Must be empty.
#' @returns A transform for the `item_tfms` of [DataBlock()].
#' @examples
#' Resize(224)
#' Resize(c(200, 266), method = "pad", pad_mode = "zeros")
#' @export
Resize <- function(size, method = "crop", pad_mode = "reflection", ...) {
  check_no_dots(...)
  new_step(
    "lazytorch_transform", "resize",
    size = check_image_size(size),
    method = check_choice(method, c("crop", "pad", "squish")),
    pad_mode = check_choice(pad_mode, pad_modes)
  )
}

#' Augment training images
#'
#' Random flips, rotation, zoom, perspective and lighting, with fastai's defaults and distributions.
#' Masks follow the same geometry. Validation images are only stretched to `size`.
#'
#' Two things differ from fastai. Shrinking is always antialiased, and the crop of `min_scale` keeps
#' the image's proportions where fastai's is square.
#'
#' @inheritSection Resize Padding in masks
#' @param mult A number that multiplies `max_rotate`, `max_lighting` and `max_warp`.
#' @param do_flip `TRUE` or `FALSE`: whether to mirror half of the images from left to right.
#' @param flip_vert `TRUE` or `FALSE`: whether those flips are drawn from all eight mirrorings and
#'   quarter turns, as suits images that have no up and down.
#' @param max_rotate A number: the largest rotation, in degrees.
#' @param min_zoom,max_zoom Numbers: the range of magnification.
#' @param max_lighting A number below 1: the largest change of brightness and contrast.
#' @param max_warp A number below 1: the largest change of perspective.
#' @param p_affine A number: the probability of each of rotation, zoom and warp.
#' @param p_lighting A number: the probability of each of brightness and contrast.
#' @param xtra_tfms,mode Only the defaults are supported.
#' @param size The size to stretch to, as in [Resize()], or `NULL` to keep it.
#' @param align_corners Only `FALSE` is supported: a pixel is an area, here as in every resize.
#' @param batch `TRUE` or `FALSE`: whether all images of a batch get the same draw.
#' @param min_scale A number up to 1: the smallest share of the area that a random crop keeps.
#' @inheritParams Resize
#' @returns A transform for the `batch_tfms` of [DataBlock()].
#' @examples
#' aug_transforms(size = list(200, 266))
#' aug_transforms(flip_vert = TRUE, max_rotate = 180, max_warp = 0)
#' @export
aug_transforms <- function(mult = 1, do_flip = TRUE, flip_vert = FALSE, max_rotate = 10,
                           min_zoom = 1, max_zoom = 1.1, max_lighting = 0.2, max_warp = 0.2,
                           p_affine = 0.75, p_lighting = 0.75, xtra_tfms = NULL, size = NULL,
                           mode = "bilinear", pad_mode = "reflection", align_corners = FALSE,
                           batch = FALSE, min_scale = 1, ...) {
  check_no_dots(...)
  mult <- check_number(mult, 0, 1000)
  check_choice(mode, "bilinear")
  if (length(xtra_tfms) > 0L) stop_value("`xtra_tfms` is not supported.")
  if (check_flag(align_corners)) {
    warn_kind("argument", "`align_corners = TRUE` is not supported; pixels are taken as areas.")
  }
  below_one <- function(x, arg) {
    x <- mult * check_number(x, 0, arg = arg)
    if (x >= 1) stop_value("`{arg}` times `mult` must be below 1, not {x}.")
    x
  }
  min_zoom <- check_number(min_zoom, 0.1, 100)
  new_step(
    "lazytorch_transform", "augment",
    size = if (!is.null(size)) check_image_size(size),
    do_flip = check_flag(do_flip),
    flip_vert = check_flag(flip_vert),
    max_rotate = mult * check_number(max_rotate, 0, 360),
    min_zoom = min_zoom,
    max_zoom = check_number(max_zoom, min_zoom, 100),
    max_lighting = below_one(max_lighting, "max_lighting"),
    max_warp = below_one(max_warp, "max_warp"),
    p_affine = check_number(p_affine, 0, 1),
    p_lighting = check_number(p_lighting, 0, 1),
    pad_mode = check_choice(pad_mode, pad_modes),
    batch = check_flag(batch),
    min_scale = check_number(min_scale, 0, 1)
  )
}

#' Normalise images
#'
#' Subtracts `mean` from each channel and divides by `std`, after every other transform. Images run
#' from 0 to 1 before that. `imagenet_stats()` gives the figures that pretrained encoders expect.
#'
#' @param mean One number, or one for each of the three channels; or a list of the mean and the
#'   standard deviation, as `imagenet_stats()` returns.
#' @param std One positive number, or three. `NULL` when `mean` holds both.
#' @param ... Must be empty.
#' @returns `Normalize_from_stats()` gives a transform for the `batch_tfms` of [DataBlock()], and
#'   `imagenet_stats()` a list of `mean` and `std`.
#' @examples
#' Normalize_from_stats(imagenet_stats())
#' Normalize_from_stats(mean = 0.5, std = 0.25)
#' @export
Normalize_from_stats <- function(mean, std = NULL, ...) {
  check_no_dots(...)
  if (is.null(std) && is.list(mean) && length(mean) == 2L) {
    if (setequal(names(mean), c("mean", "std"))) mean <- mean[c("mean", "std")]
    std <- mean[[2]]
    mean <- mean[[1]]
  }
  mean <- check_per_channel(mean, "mean")
  std <- check_per_channel(std, "std")
  if (any(std <= 0)) stop_argument(std, "std", "above 0")
  if (any(mean > 1)) {
    warn_kind("argument", "`mean` is above 1, but images run from 0 to 1. Divide by 255?")
  }
  new_step("lazytorch_transform", "normalize", mean = mean, std = std)
}

#' @rdname Normalize_from_stats
#' @export
imagenet_stats <- function() list(mean = c(0.485, 0.456, 0.406), std = c(0.229, 0.224, 0.225))

check_per_channel <- function(x, arg) {
  value <- if (is_tensor(x)) as.double(x) else unlist(x)
  if (!is.numeric(value) || !length(value) %in% c(1L, 3L) || !all(is.finite(value))) {
    stop_argument(x, arg, "1 or 3 finite numbers")
  }
  rep_len(as.double(value), 3L)
}
