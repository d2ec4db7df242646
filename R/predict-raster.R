# terra's rasters, read and written a band of rows at a time.

open_raster <- function(x) {
  if (!terra::hasValues(x)) stop_value("The `SpatRaster` has no values.")
  size <- as.integer(dim(x))
  sampled <- terra::spatSample(x, min(terra::ncell(x), 1e4), "regular", as.raster = TRUE)
  largest <- largest_value(terra::values(sampled))
  # GDAL would otherwise keep a twentieth of the machine's memory in blocks.
  cache <- terra::gdalCache()
  terra::gdalCache(min(cache, 64))
  terra::readStart(x)
  list(
    size = size[1:2], largest = largest,
    read = function(top, rows) {
      values <- as.double(terra::readValues(x, top + 1, rows))
      aperm(array(values, c(size[[2]], rows, size[[3]])), c(2L, 1L, 3L))
    },
    close = function() {
      terra::readStop(x)
      terra::gdalCache(cache)
    }
  )
}

raster_sink <- function(like, job, file) {
  function(size, classes, fill) {
    codes <- job$learn$dls$vocab
    if (length(codes) != classes) codes <- as.character(seq_len(classes) - 1L)
    layers <- if (job$type == "prob") codes else job$type
    type <- if (job$type != "class") "FLT4S" else if (classes < 256L) "INT1U" else "INT4S"
    categories <- data.frame(id = seq_along(codes) - 1L, class = codes)
    write <- function(path) {
      out <- terra::rast(like, nlyrs = length(layers), names = layers, keeptime = FALSE)
      if (job$type == "class") levels(out) <- categories
      terra::writeStart(
        out, path,
        overwrite = TRUE, filetype = "GTiff", datatype = type, names = layers, progress = 0
      )
      on.exit(try(terra::writeStop(out), silent = TRUE))
      fill(function(rows, top) {
        by_row <- aperm(array(rows, c(dim(rows)[1:2], length(layers))), c(2L, 1L, 3L))
        terra::writeValues(out, as.double(by_row), top + 1, nrow(rows))
      })
      on.exit()
      terra::writeStop(out)
    }
    out <- if (is.null(file)) write("") else written_raster(file, write)
    if (job$type == "class") levels(out) <- categories
    out
  }
}

# GDAL keeps the classes' names in a second file, beside the raster.
written_raster <- function(file, write) {
  notes <- NULL
  write_atomically(file, function(partial) {
    sides <- paste0(partial, c(".aux.xml", ".aux.json"))
    on.exit(unlink(sides, expand = FALSE))
    # GDAL tells of a full disk by a warning.
    withCallingHandlers(write(partial), warning = function(warning) {
      if (grepl("GDAL error", conditionMessage(warning), fixed = TRUE)) {
        stop_file("Can't write '{file}'.", parent = warning)
      }
    })
    if (file.exists(sides[[1]])) notes <<- readBin(sides[[1]], "raw", file.size(sides[[1]]))
  })
  side <- paste0(file, ".aux.xml")
  unlink(side, expand = FALSE)
  if (!is.null(notes)) write_atomically(side, function(partial) writeBin(notes, partial))
  terra::rast(file)
}
