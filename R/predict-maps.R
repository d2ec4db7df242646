# A map is predicted into a sink: a function of its size, its number of classes, and `fill`. It
# calls `fill(write)`, which calls `write(rows, top)` down the map, and gives what predict() should.

predict_maps <- function(job, newdata) {
  codes <- job$learn$dls$vocab
  if (is_model_input(newdata)) {
    refuse_map_arguments(job, "a tensor that is ready for the model")
    maps <- decoded(viewed_scores(job, model_input(newdata)), job$type)
    return(lapply(lt_split(maps, 1), function(map) with_codes(as.array(map$squeeze(0)), codes)))
  }
  sources <- prediction_sources(newdata, job$learn$dls$channels)
  files <- output_files(job, sources)
  job$tilings <- job$tilings %||% new.env(parent = emptyenv())
  bar <- cli::cli_progress_bar("Predicting", total = length(sources))
  maps <- lapply(seq_along(sources), function(i) {
    progress <- function(share) {
      cli::cli_progress_update(set = floor(1e3 * (i - 1 + share)) / 1e3, id = bar)
    }
    predict_map(job, sources[[i]], source_label(sources, i), files[i], progress)
  })
  names(maps) <- names(sources)
  if (is_raster(newdata)) {
    maps[[1]]
  } else if (is.null(files)) {
    maps
  } else {
    invisible(stats::setNames(files, names(sources)))
  }
}

source_label <- function(sources, i) {
  name <- rlang::names2(sources)[[i]]
  if (nzchar(name)) name else paste("image", i)
}

predict_map <- function(job, source, name, file, progress) {
  plan <- dls_plan(job$learn$dls)
  raster <- if (is_raster(source)) open_raster(source)
  on.exit(if (!is.null(raster)) raster$close())
  settings <- prediction_settings(plan, raster$largest %||% largest_value(source))
  # A raster's rows pass through R, as several copies in doubles that wait for the collector.
  largest_piece <- if (is.null(raster)) 2^27 else 2^22
  piece_bytes <- min(native_memory_budget(job$learn$dls$device) / 16, largest_piece)
  canvas <- native_open_canvas(
    raster$read %||% source, name, raster$size, settings, plan$transforms, piece_bytes
  )
  on.exit(native_close_canvas(canvas$pointer), add = TRUE)
  held <- held_bytes(source, canvas$size)
  tiling <- plan_tiling(job, canvas, held)
  if (spreads_tiles(job, tiling)) tiling <- daemon_tiling(job, canvas, held)
  sink <- if (!is.null(raster)) {
    raster_sink(source, job, file)
  } else if (!is.null(file)) {
    file_sink(file, job, if (is.character(source)) source, may_have_gaps(source, settings))
  } else {
    array_sink(job, name)
  }
  sink(canvas$size, tiling$classes, function(write) {
    paint_tiles(job, canvas, tiling, name, write, progress)
  })
}

# TIFF files begin with their byte order.
is_tiff_file <- function(path) readBin(path, "raw", 1L) %in% charToRaw("IM")

# About how much of a decoded file stays in memory.
held_bytes <- function(source, size) {
  if (is.character(source) && !is_tiff_file(source)) 4 * prod(size) else 0
}

# A PNG file that can hold NA has transparency, which other readers give as a second channel.
may_have_gaps <- function(source, settings) {
  own <- if (is.character(source)) is_tiff_file(source) else !is.finite(sum(as.double(source)))
  own || !is.null(settings$no_data)
}

with_codes <- function(map, codes) {
  if (is.matrix(map)) {
    attr(map, "codes") <- codes
  } else if (length(codes) == dim(map)[[3]]) {
    dimnames(map) <- list(NULL, NULL, codes)
  }
  map
}

map_bands <- function(type, classes) if (type == "prob") classes else 1L

empty_map <- function(type, size, classes) {
  array(if (type == "class") NA_integer_ else NA_real_, c(size, if (type == "prob") classes))
}

array_sink <- function(job, name) {
  function(size, classes, fill) {
    bytes <- prod(size) * if (job$type == "class") 4 else 8 * map_bands(job$type, classes)
    if (bytes > with_memory_budget(NULL, native_memory_budget("cpu")) / 2) {
      stop_kind("memory")(
        "The map of '{name}' would take {size_text(bytes)}, more than R has room for.",
        i = "Give `filename` to write it to disk as it is made."
      )
    }
    map <- NULL
    fill(function(rows, top) {
      if (nrow(rows) == size[[1]]) {
        map <<- rows
        return()
      }
      if (is.null(map)) map <<- empty_map(job$type, size, classes)
      places <- top + seq_len(nrow(rows))
      if (is.matrix(map)) map[places, ] <<- rows else map[places, , ] <<- rows
    })
    with_codes(map, job$learn$dls$vocab)
  }
}

file_sink <- function(file, job, like, has_na) {
  function(size, classes, fill) {
    format <- if (job$type == "class") {
      id_format(c(0L, classes - 1L), has_na)
    } else {
      list(bands = map_bands(job$type, classes), type = "float32", no_data = NaN)
    }
    write_map(file, size, format, fill, like = like)
  }
}

# One file for each source, or NULL. All are checked before any is predicted.
output_files <- function(job, sources) {
  files <- job$filename
  if (is.null(files)) {
    return(NULL)
  }
  if (!is.character(files) || anyNA(files)) stop_argument(files, "filename", "paths")
  files <- path.expand(as.character(files))
  inputs <- lapply(
    sources, function(x) if (is_raster(x)) terra::sources(x) else if (is.character(x)) x
  )
  if (length(files) == 1L && (dir.exists(files) || endsWith(files, "/"))) {
    files <- writable_folder(files)
    names <- as_path(vapply(seq_along(sources), source_label, "", sources = sources))
    is_tiff <- job$type != "class" | tolower(names$suffix) %in% c(".tif", ".tiff") |
      vapply(sources, is_raster, NA)
    files <- file.path(files, paste0(names$stem, ifelse(is_tiff, ".tif", ".png"), recycle0 = TRUE))
  }
  if (length(files) != length(sources)) {
    stop_value(
      "`filename` must be a folder, such as \"maps/\", or name {length(sources)} file{?s}."
    )
  }
  for (i in seq_along(files)) {
    if (is_png_name(files[[i]]) && (job$type != "class" || is_raster(sources[[i]]))) {
      stop_value("'{files[[i]]}' must be a TIFF file, to hold fractions or a `SpatRaster`.")
    }
  }
  targets <- vapply(files, write_target, "")
  if (anyDuplicated(targets) > 0L) {
    stop_value("Two maps would be written to '{files[[anyDuplicated(targets)]]}'.")
  }
  data <- lapply(c("train", "valid"), function(part) job$learn$dls[[part]])
  precious <- c(
    unlist(inputs), unlist(lapply(data, function(loader) c(loader$items, loader$masks)))
  )
  there <- file.exists(targets)
  lost <- if (any(there)) {
    files[there & targets %in% normalizePath(c(precious, ""), mustWork = FALSE)]
  }
  if (length(lost) > 0L) stop_file("`filename` would overwrite the data in {list_some(lost)}.")
  files
}
