json_limits <- list(bytes = 2^24, depth = 32L)

# The value of the JSON in the raw vector `bytes`, as nested lists. `refuse(cause)` must not return.
parse_json_bytes <- function(bytes, refuse) {
  if (length(bytes) > json_limits$bytes) refuse("is larger than 16 MiB")
  if (any(bytes == 0L)) refuse("is not JSON")
  text <- rawToChar(bytes)
  if (!validUTF8(text)) refuse("is not UTF-8")
  Encoding(text) <- "UTF-8"
  # jsonlite recurses, so the depth is measured first. It also allows comments, which could hide a
  # quote from this count, so a slash outside a string is refused.
  unescaped <- gsub("(?s)\\\\.", "", text, perl = TRUE, useBytes = TRUE)
  marks <- charToRaw(gsub('[^][{}"/]+', "", unescaped, perl = TRUE, useBytes = TRUE))
  is_mark <- function(character) marks == charToRaw(character)
  marks <- marks[cumsum(is_mark('"')) %% 2L == 0L]
  if (any(is_mark("/"))) refuse("is not JSON")
  depths <- cumsum(is_mark("[") + is_mark("{") - is_mark("]") - is_mark("}"))
  if (any(depths > json_limits$depth)) refuse("is nested too deeply")
  parsed <- tryCatch(list(jsonlite::parse_json(text)), error = identity, warning = identity)
  if (inherits(parsed, "condition")) refuse("is not JSON")
  parsed[[1]]
}

is_json_object <- function(x) is.list(x) && !is.null(names(x)) && !anyDuplicated(names(x))

json_strings <- function(x) {
  quote <- function(text) as.character(jsonlite::toJSON(text, auto_unbox = TRUE))
  x <- enc2utf8(as.character(x))
  plain <- !grepl("[^A-Za-z0-9_. -]", x, useBytes = TRUE)
  x[plain] <- paste0('"', x[plain], '"')
  x[!plain] <- vapply(x[!plain], quote, "")
  x
}

# These two join values that are JSON already.
json_array <- function(values) paste0("[", paste(values, collapse = ","), "]")

json_object <- function(values, keys = names(values)) {
  paste0("{", paste0(json_strings(keys), ":", values, collapse = ",", recycle0 = TRUE), "}")
}
