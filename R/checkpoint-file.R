# The file that ?CheckpointCallback describes. R's own serialization could carry code, so values go
# as JSON that can only stand for data.

checkpoint_format <- "lazytorch-checkpoint"
checkpoint_version <- "1"

plain_types <- c("logical", "integer", "double", "character")

# `store(tensor)` gives the name under which the file will hold a tensor.
packed <- function(x, store, depth = 0L) {
  if (is.null(x)) {
    return(list(type = "NULL"))
  }
  if (is_tensor(x)) {
    return(list(type = "tensor", values = I(store(x))))
  }
  if (!typeof(x) %in% c(plain_types, "list") || isS4(x) || depth > 12L) {
    stop_value(
      "A checkpoint can't hold {describe(x)}.",
      i = "A callback's fields must be functions, vectors, tensors, or lists up to 9 deep."
    )
  }
  pack_each <- function(parts) lapply(parts, packed, store, depth + 1L)
  bare <- `attributes<-`(x, NULL)
  values <- switch(typeof(x),
    list = pack_each(bare),
    double = sprintf("%a", bare),
    enc2utf8(as.character(bare))
  )
  c(
    list(type = typeof(x), values = I(values)),
    if (!is.null(attributes(x))) list(attributes = pack_each(attributes(x)))
  )
}

unpacked <- function(x, tensors) {
  unpack_each <- function(parts) lapply(parts, unpacked, tensors)
  type <- check_choice(x[["type"]], c(plain_types, "list", "tensor", "NULL"), "type")
  text <- function() vapply(x[["values"]], `%||%`, "", NA_character_)
  value <- switch(type,
    `NULL` = NULL,
    tensor = check_class(tensors[[text()]], "lazytorch_tensor", "a tensor", "value"),
    list = unpack_each(x[["values"]]),
    double = as.double(sub("^NA$", NA, text())),
    as.vector(text(), type)
  )
  if (is.null(x[["attributes"]])) value else `attributes<-`(value, unpack_each(x[["attributes"]]))
}

write_checkpoint <- function(path, tensors, state) {
  store <- function(x) {
    name <- paste0("state.", length(tensors))
    tensors[[name]] <<- x
    name
  }
  json <- jsonlite::toJSON(packed(state, store), auto_unbox = TRUE, na = "null")
  metadata <- c(format = checkpoint_format, version = checkpoint_version, state = json)
  with_memory_budget(NULL, write_safetensors(tensors, path, metadata))
}

stop_damaged <- function(path, cause, parent = NULL) {
  stop_file("The checkpoint {.file {path}} is damaged: {cause}.", parent = parent)
}

# A list of the `tensors` and the `state`.
read_checkpoint <- function(path) {
  tensors <- read_safetensors(path)
  metadata <- as.list(attr(tensors, "metadata"))
  if (!identical(metadata[["format"]], checkpoint_format)) {
    stop_file("{.file {path}} is not a checkpoint.")
  }
  if (!identical(metadata[["version"]], checkpoint_version)) {
    stop_file(
      "{.file {path}} is a checkpoint of version {.val {metadata[['version']]}}.",
      i = "This lazytorch reads version {checkpoint_version}. A newer one may read it."
    )
  }
  refuse <- function(cause) stop_damaged(path, paste("its state", cause))
  json <- parse_json_bytes(charToRaw(metadata[["state"]] %||% ""), refuse)
  state <- tryCatch(unpacked(json, tensors), error = identity, warning = identity)
  if (!is_sound_state(state)) refuse("is not that of a fit")
  list(tensors = tensors, state = state)
}

is_sound_state <- function(state) {
  is_amounts <- function(x) is.numeric(x) && !is.object(x) && isTRUE(all(x >= 0 & x <= 2^61))
  is_amount <- function(x) is_amounts(x) && length(x) == 1L
  is_count <- function(x) is_amount(x) && is.integer(x)
  is_fields <- function(x) rlang::is_bare_list(x) && rlang::is_dictionaryish(x)
  is_log <- function(x) is_tensor(x) && identical(x$shape, state[["step"]])
  checks <- list(
    id = rlang::is_string, start = rlang::is_string, settings = is.character,
    step = is_count, iter = is_count, threads = is_count,
    stopped = rlang::is_bool, finished = rlang::is_bool,
    epoch_seconds = is_amount, budget = is_amount, plans = is_amounts,
    key = function(x) is.null(x) || is_amount(x),
    history = function(x) is.null(x) || is.data.frame(x),
    rates = is_log, losses = is_log, smooth_losses = is_log,
    training = function(x) is_fields(x) && is_fields(x[["optimizer"]]),
    callbacks = function(x) is.list(x) && all(vapply(x, is_fields, NA))
  )
  rlang::is_bare_list(state) && all(names(checks) %in% names(state)) &&
    all(unlist(Map(function(check, x) check(x), checks, state[names(checks)])))
}
