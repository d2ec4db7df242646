# Fetches LibTorch for `LIBTORCH=download` and prints its folder. With `--where`, prints the folders
# of earlier downloads instead.

# The installed package loads LibTorch from here, so this is data and not a cache.
home <- tools::R_user_dir("lazytorch", "data")

official_url <- function(version = "2.11.0") {
  platform <- paste(Sys.info()[c("sysname", "machine")], collapse = " ")
  archive <- switch(platform,
    "Linux x86_64" = "libtorch-shared-with-deps-%s%%2Bcpu.zip",
    "Darwin arm64" = "libtorch-macos-arm64-%s.zip",
    stop("there is no official archive for ", platform, ".")
  )
  paste0("https://download.pytorch.org/libtorch/cpu/", sprintf(archive, version))
}

# Works in a folder beside the destination and renames at the end, so a folder with the final name
# is always complete.
fetch <- function(url, destination) {
  partial <- tempfile("partial-", home)
  dir.create(partial, recursive = TRUE)
  on.exit(unlink(partial, recursive = TRUE))
  archive <- file.path(partial, "libtorch.zip")
  message("Downloading ", url, "\n  into ", destination)
  options(timeout = max(3600, getOption("timeout")))
  utils::download.file(url, archive, mode = "wb", quiet = TRUE)
  # R's own unzip does not check the archive's checksums, so the program is preferred.
  unzip <- Sys.which("unzip")
  if (!nzchar(unzip)) {
    utils::unzip(archive, exdir = partial)
  } else if (system2(unzip, shQuote(c("-q", archive, "-d", partial)), FALSE, FALSE) != 0) {
    stop(url, " is damaged, or not a zip file.")
  }
  unpacked <- file.path(partial, "libtorch")
  if (length(Sys.glob(file.path(unpacked, "lib", "libtorch_cpu.*"))) == 0) {
    stop(url, " holds no libtorch/lib/libtorch_cpu.")
  }
  file.rename(unpacked, destination)
}

provide <- function() {
  url <- Sys.getenv("LIBTORCH_URL")
  if (!nzchar(url)) url <- official_url()
  name <- sub("^libtorch-?", "", sub("[.]zip$", "", utils::URLdecode(basename(url))))
  destination <- file.path(home, paste0("libtorch-", gsub("[^[:alnum:].]+", "-", name)))
  if (!dir.exists(destination)) fetch(url, destination)
  destination
}

give_up <- function(condition) {
  message(
    "\nCould not download LibTorch: ", conditionMessage(condition),
    "\nTry again, set LIBTORCH_URL to a mirror, or set LIBTORCH to a copy that you have.\n"
  )
  quit(status = 1)
}

if ("--where" %in% commandArgs(trailingOnly = TRUE)) {
  writeLines(Sys.glob(file.path(home, "libtorch-*")))
} else {
  # R reports a short download and a damaged archive by warnings.
  writeLines(tryCatch(provide(), error = give_up, warning = give_up))
}
