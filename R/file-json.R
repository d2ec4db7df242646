json_limits <- list(bytes = 2^24, depth = 32L, values = 1e6)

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
  marks <- charToRaw(gsub('[^][{}"/,]+', "", unescaped, perl = TRUE, useBytes = TRUE))
  is_mark <- function(character) marks == charToRaw(character)
  marks <- marks[cumsum(is_mark('"')) %% 2L == 0L]
  if (any(is_mark("/"))) refuse("is not JSON")
  if (sum(is_mark(",") | is_mark("[") | is_mark("{")) > json_limits$values) {
    refuse("has more than a million values")
  }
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

# R's plain data as JSON that a person can read and that decode_json() gives back identically, as
# ?"learner-file" describes: NULL, logical, integer, double and character vectors, and named lists.
encode_json <- function(x) {
  if (is.null(x)) {
    return("null")
  }
  if (rlang::is_bare_list(x) && rlang::is_dictionaryish(x) && !"$type" %in% names(x)) {
    return(json_object(vapply(x, encode_json, ""), rlang::names2(x)))
  }
  if (!typeof(x) %in% json_types || !all(names(attributes(x)) == "names")) {
    stop_value("Only plain vectors and named lists can be stored, not {describe(x)}.")
  }
  values <- json_values(x)
  is_regular <- if (is.double(x)) is.finite(x) else !is.na(x)
  if (length(x) > 0L && all(is_regular) && is.null(names(x))) {
    return(if (length(x) == 1L) values else json_array(values))
  }
  json_object(c(
    `$type` = json_strings(typeof(x)), values = json_array(values),
    names = if (!is.null(names(x))) json_array(json_strings(names(x)))
  ))
}

json_types <- c("logical", "integer", "double", "character")

json_values <- function(x) {
  values <- switch(typeof(x),
    logical = tolower(x),
    integer = sprintf("%d", x),
    double = json_doubles(x),
    character = json_strings(replace(x, is.na(x), ""))
  )
  replace(unname(values), is.na(x) & !(is.double(x) & is.nan(x)), "null")
}

# 17 digits always suffice, but make 0.485 hard to recognise. R's own parser does not round exactly.
json_doubles <- function(x) {
  values <- json_strings(as.character(x))
  x <- x[finite <- is.finite(x)]
  short <- sprintf("%.15g", x)
  exact <- as.double(unlist(jsonlite::parse_json(json_array(short)))) == x
  digits <- ifelse(exact, short, sprintf("%.17g", x))
  replace(values, finite, sub("^(-?[0-9]+)$", "\\1.0", digits))
}

# `x` is from parse_json_bytes().
decode_json <- function(x) {
  if (!is.list(x)) {
    return(x)
  }
  if (is.null(names(x))) {
    return(decode_json_vector(x, if (length(x) > 0L) typeof(x[[1]])))
  }
  if (!is_json_object(x)) stop_value("A JSON object has one key twice.")
  if (!"$type" %in% names(x)) {
    return(if (length(x) > 0L) lapply(x, decode_json) else list())
  }
  values <- decode_json_vector(x[["values"]], x[["$type"]])
  names <- if (!is.null(x[["names"]])) decode_json_vector(x[["names"]], "character")
  if (!is.null(names) && length(names) != length(values)) stop_value("A vector's names do not fit.")
  stats::setNames(values, names)
}

decode_json_vector <- function(values, type) {
  check_choice(type, json_types, "The type of an array")
  fits <- function(value) {
    is_special <- type == "double" && rlang::is_string(value, c("Inf", "-Inf", "NaN"))
    is.null(value) || typeof(value) == type || is_special
  }
  if (!is.list(values) || !all(vapply(values, fits, NA))) stop_value("An array mixes types.")
  vapply(unname(values), function(value) as.vector(value %||% NA, type), vector(type, 1L))
}
