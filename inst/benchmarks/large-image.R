# The peak memory of predicting an image of 10,000 x 10,000 pixels to a file, and the seams.
#
#   tools/run bench large-image [SIDE]
#
# Each prediction has a process of its own, whose peak resident memory is what Linux reports.

library(lazytorch)
options(cli.progress_show_after = Inf)
side <- as.integer(c(commandArgs(trailingOnly = TRUE), 10000)[[1]])
folder <- tempfile()
set.seed(1)
path <- street_scenes(folder, n = 60, size = c(256, 256))
codes <- read_codes(file.path(path, "codes.txt"))
dls <- SegmentationDataLoaders_from_folder(
  path, "images", "labels", codes,
  item_tfms = RandomCrop(128, n = 2), bs = 8
)
learn <- unet_learner(dls, resnet18(pretrained = FALSE))
suppressMessages(fit_one_cycle(learn, 4, 5e-3))
model <- export_learner(learn, file.path(folder, "model.safetensors"))

# The scenes side by side, as a compressed and tiled TIFF file.
patchwork <- function(side) {
  scenes <- lapply(dls$train$items, function(file) round(255 * png::readPNG(file)))
  file <- tempfile(fileext = ".tif", tmpdir = folder)
  raster <- terra::rast(
    nrows = side, ncols = side, nlyrs = 3, extent = c(0, side, 0, side), crs = ""
  )
  terra::writeStart(raster, file, datatype = "INT1U", NAflag = NA, gdal = "TILED=YES", progress = 0)
  for (top in seq(1, side, by = 256)) {
    rows <- min(256, side - top + 1)
    row <- lapply(sample(scenes, ceiling(side / 256), replace = TRUE), aperm, c(2, 1, 3))
    values <- array(do.call(rbind, lapply(row, matrix, 256))[seq_len(side), ], c(side, 256, 3))
    terra::writeValues(raster, c(values[, seq_len(rows), ]), top, rows)
  }
  terra::writeStop(raster)
  file
}

predict_apart <- function(model, image, as_raster) {
  library(lazytorch)
  learn <- load_learner(model, memory = "1.5 GiB")
  out <- tempfile(fileext = ".tif")
  source <- if (as_raster) terra::rast(image) else image
  seconds <- system.time(predict(learn, source, filename = out))[["elapsed"]]
  peak <- grep("^VmHWM", readLines("/proc/self/status"), value = TRUE)
  c(seconds = seconds, peak_mib = as.numeric(gsub("[^0-9]", "", peak)) / 1024)
}

image <- patchwork(side)
sources <- c(file = FALSE, SpatRaster = TRUE)
print(
  t(sapply(sources, function(as_raster) callr::r(predict_apart, list(model, image, as_raster))))
)

# Where the whole image fits, tiles can be held against it. Its side is a multiple of the encoder's
# stride, or the decoder would stretch the coarse maps by a little, and otherwise than in a tile.
small <- patchwork(2048)
whole <- predict(learn, small, tile = 2048)[[1]]
seams <- expand.grid(tile = c(512, 1024), overlap = c(0, 1 / 4))
seams$overlap <- seams$overlap * seams$tile
seams$changed <- mapply(tile = seams$tile, overlap = seams$overlap, FUN = function(...) {
  mean(predict(learn, small, ...)[[1]] != whole)
})
print(seams, digits = 2)
