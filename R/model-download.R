is_safetensors <- function(path) {
  tryCatch(length(safetensors_index(path)) > 0L, lazytorch_error_file = function(error) FALSE)
}

# NULL, or why the download failed.
try_download <- function(url, path) {
  former <- options(timeout = max(3600, getOption("timeout")))
  on.exit(options(former))
  tryCatch(
    {
      utils::download.file(url, path, mode = "wb", quiet = !interactive())
      if (!is_safetensors(path)) "What arrived is not a whole safetensors file."
    },
    warning = conditionMessage,
    error = conditionMessage
  )
}

# The path of timm's weights for `model`. Only a whole file ever gets that name.
fetch_weights <- function(model) {
  folder <- tools::R_user_dir("lazytorch", "cache")
  path <- file.path(folder, paste0(model, ".safetensors"))
  if (is_safetensors(path)) {
    return(path)
  }
  host <- Sys.getenv("HF_ENDPOINT")
  host <- if (nzchar(host)) sub("/+$", "", host) else "https://huggingface.co"
  url <- paste0(host, "/timm/", model, "/resolve/main/model.safetensors")
  cli::cli_inform("Fetching pretrained weights into {.file {path}}.")
  dir.create(folder, recursive = TRUE, showWarnings = FALSE)
  partial <- tempfile("partial-", folder)
  on.exit(unlink(partial))
  failure <- try_download(url, partial)
  if (!is.null(failure) || !file.rename(partial, path)) {
    stop_file(
      "Can't fetch the pretrained weights from {url}.",
      x = "{failure %||% 'The file could not be put in its place.'}",
      i = "Use {.code pretrained = FALSE} to start from random weights.",
      i = "Or fetch that file by other means, and give its path as {.arg pretrained}."
    )
  }
  path
}
