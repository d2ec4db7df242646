# A safetensors file is the length of a JSON header in 8 bytes, that header, and then the tensors'
# bytes, row-major and little-endian, at the offsets that it gives.

safetensors_types <- data.frame(
  code = c("BOOL", "U8", "I8", "I16", "I32", "I64", "F16", "BF16", "F32", "F64"),
  bytes = c(1, 1, 1, 2, 4, 8, 2, 2, 4, 8)
)

stop_safetensors <- function(path, cause) {
  stop_file("{.file {path}} is not a whole safetensors file: {cause}.")
}

check_safetensors_entry <- function(entry, name, data_bytes, path) {
  counts <- function(x) is.numeric(x) && !anyNA(x) && all(x >= 0 & x == trunc(x))
  type <- if (is.list(entry) && rlang::is_string(entry[["dtype"]])) {
    match(entry[["dtype"]], safetensors_types$code)
  }
  if (is.null(type) || is.na(type)) stop_safetensors(path, paste(name, "has an unknown type"))
  shape <- c(numeric(), unlist(entry[["shape"]]))
  offsets <- unlist(entry[["data_offsets"]])
  sound <- counts(shape) && counts(offsets) && length(offsets) == 2L
  if (!sound || diff(offsets) != prod(shape) * safetensors_types$bytes[[type]]) {
    stop_safetensors(path, paste("the size of", name, "does not match its shape"))
  }
  if (offsets[[2]] > data_bytes) stop_safetensors(path, paste("it ends before", name, "does"))
  list(dtype = dtypes[[type]], shape = shape, start = offsets[[1]], bytes = diff(offsets))
}

# Where each tensor lies in the file, after checking that all do.
safetensors_index <- function(path) {
  if (!file.exists(path) || dir.exists(path)) stop_file("There is no file {.file {path}}.")
  if (file.access(path, 4L) != 0L) stop_file("There is no permission to read {.file {path}}.")
  connection <- file(path, "rb", raw = TRUE)
  on.exit(close(connection))
  length_bytes <- as.numeric(readBin(connection, "raw", 8L))
  header_bytes <- sum(length_bytes * 256^(seq_along(length_bytes) - 1))
  data_bytes <- file.size(path) - 8 - header_bytes
  if (data_bytes < 0 || header_bytes > 1e8) stop_safetensors(path, "its header does not fit in it")
  header <- tryCatch(
    jsonlite::parse_json(rawToChar(readBin(connection, "raw", header_bytes))),
    error = function(error) NULL
  )
  if (!is.list(header) || !rlang::is_named2(header)) {
    stop_safetensors(path, "its header is not JSON")
  }
  header[["__metadata__"]] <- NULL
  Map(function(entry, name) {
    entry <- check_safetensors_entry(entry, name, data_bytes, path)
    entry$start <- entry$start + 8 + header_bytes
    entry
  }, header, names(header))
}

read_safetensors <- function(path) {
  index <- safetensors_index(path)
  connection <- file(path, "rb", raw = TRUE)
  on.exit(close(connection))
  lapply(index, function(entry) {
    seek(connection, entry$start)
    native_tensor(readBin(connection, "raw", entry$bytes), entry$shape, entry$dtype)
  })
}
