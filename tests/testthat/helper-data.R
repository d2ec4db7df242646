real_data <- function(...) {
  root <- Sys.getenv("LAZYTORCH_TEST_DATA")
  skip_if(!nzchar(root) || !file.exists(file.path(root, ...)), "not under LAZYTORCH_TEST_DATA")
  file.path(root, ...)
}

# Loaders for a folder laid out as street_scenes() lays it out.
folder_dls <- function(path, item_tfms = NULL, batch_tfms = NULL, bs = 4, ...) {
  block <- DataBlock(
    blocks = c(ImageBlock(), MaskBlock(read_codes(file.path(path, "codes.txt")))),
    get_items = get_image_files,
    splitter = FileSplitter(file.path(path, "valid.txt")),
    get_y = function(x) file.path(path, "labels", paste0(x$stem, "_P.png")),
    item_tfms = item_tfms,
    batch_tfms = batch_tfms
  )
  dataloaders(block, file.path(path, "images"), bs = bs, path = path, ...)
}

local_scenes <- function(n = 13, size = c(24, 32), env = parent.frame()) {
  withr::with_seed(1, street_scenes(withr::local_tempdir(.local_envir = env), n, size))
}

# Loaders with all of the pairs in both sets. Images are arrays from 0 to 1; masks hold ids.
array_dls <- function(images, masks, tfms = NULL, codes = NULL, void = NULL, ...,
                      env = parent.frame()) {
  skip_if_not_installed("png")
  dir <- withr::local_tempdir(.local_envir = env)
  files <- data.frame(
    x = file.path(dir, sprintf("image%d.png", seq_along(images))),
    y = file.path(dir, sprintf("mask%d.png", seq_along(images)))
  )
  Map(png::writePNG, c(images, lapply(masks, `/`, 255)), c(files$x, files$y))
  block <- DataBlock(
    list(ImageBlock(), MaskBlock(codes, void)),
    splitter = function(items) rep(list(seq_along(images)), 2),
    get_x = function(row) row$x, get_y = function(row) row$y, batch_tfms = tfms
  )
  dataloaders(block, files, ...)
}

random_image <- function(height, width) {
  array(sample(0:255, height * width * 3, replace = TRUE) / 255, c(height, width, 3))
}

batch_arrays <- function(batch) list(x = as.array(batch$x), y = as.array(batch$y))

# Loaders of arrays as they are, with all of them in both sets.
memory_dls <- function(images, masks, ...) {
  both <- function(items) rep(list(seq_along(images)), 2)
  SegmentationDataLoaders_from_arrays(images, masks, splitter = both, shuffle = FALSE, ...)
}

# Writes `x`, in 8 bits from 0 to 255, and makes the folders on the way.
write_png <- function(x, ...) {
  skip_if_not_installed("png")
  file <- file.path(...)
  dir.create(dirname(file), recursive = TRUE, showWarnings = FALSE)
  png::writePNG(x / 255, file)
  file
}

# A GeoTIFF file as GDAL writes it, on a grid of 10 m.
write_geotiff <- function(x, type, ..., env = parent.frame()) {
  skip_if_not_installed("terra")
  file <- withr::local_tempfile(fileext = ".tif", .local_envir = env)
  extent <- terra::ext(5e5, 5e5 + 10 * ncol(x), 4e6, 4e6 + 10 * nrow(x))
  terra::writeRaster(
    terra::rast(x, crs = "EPSG:32630", extent = extent), file, datatype = type, ...
  )
  file
}
