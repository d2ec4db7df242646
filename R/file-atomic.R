# Replaces the file `path` with what `write(partial)` puts in the file `partial`, or leaves it as it
# was, whatever goes wrong and whenever the process dies. `partial` is hidden beside the target, has
# its extension, and exists already, empty. `write` must close it. Gives `path`, invisibly.
write_atomically <- function(path, write, arg = rlang::caller_arg(path)) {
  if (has_ranks()) {
    return(write_once(path, write_atomically(path, write, arg)))
  }
  target <- write_target(check_string(path, arg))
  fail <- function(cause, parent = NULL) {
    kept <- if (file.exists(target)) c(i = "The file that was there is unchanged.")
    stop_file("Can't write {.file {path}}: {cause}.", kept, parent = parent)
  }
  insist <- function(cause) if (nzchar(cause)) fail(cause)
  remove_abandoned(target)
  partial <- partial_name(target)
  insist(native_begin_file(partial, target))
  on.exit(unlink(partial, expand = FALSE))
  # R's connections report a failed write as a warning, if at all, and seldom with its cause.
  trouble <- NULL
  note_warning <- function(warning) {
    if (is_from_connection(warning)) {
      trouble <<- trouble %||% warning
      tryInvokeRestart("muffleWarning")
    }
  }
  error <- tryCatch(
    {
      withCallingHandlers(write(partial), warning = note_warning)
      NULL
    },
    error = identity
  )
  if (inherits(error, "lazytorch_error")) {
    error$message <- gsub(partial, path, error$message, fixed = TRUE)
    stop(error)
  }
  insist(native_probe_file(partial))
  if (!is.null(error %||% trouble)) fail("writing failed", error %||% trouble)
  insist(native_commit_file(partial, target))
  invisible(path)
}

is_from_connection <- function(condition) {
  writers <- c("writeBin", "writeChar", "writeLines", "cat", "close.connection", "flush.connection")
  rlang::is_call(conditionCall(condition), writers)
}

# The file that writing to `path` would change: a link is followed, even to a file yet to be made.
write_target <- function(path) {
  target <- enc2native(path.expand(path))
  for (hop in 1:40) {
    link <- Sys.readlink(target)
    if (is.na(link) || !nzchar(link)) break
    if (hop == 40L) stop_file("Can't write {.file {path}}: its links go round in a circle.")
    target <- if (startsWith(link, "/")) link else file.path(dirname(target), link)
  }
  if (!nzchar(target) || endsWith(target, "/") || dir.exists(target)) {
    stop_file("Can't write {.file {path}}: it names a folder, not a file.")
  }
  if (!dir.exists(dirname(target))) {
    stop_file("Can't write {.file {path}}: there is no folder {.file {dirname(target)}}.")
  }
  if (file.exists(target) && !native_is_regular_file(target)) {
    stop_file("Can't write {.file {path}}: it is not an ordinary file.")
  }
  file.path(normalizePath(dirname(target)), basename(target))
}

# The same for one target on one host, and short however long the target's name is.
partial_prefix <- function(target) {
  key <- charToRaw(paste(Sys.info()[["nodename"]], basename(target)))
  paste0(".partial-", substr(cli::hash_raw_md5(key), 1L, 12L), "-")
}

partial_name <- function(target) {
  extension <- regmatches(target, regexpr("[.][[:alnum:]]{1,16}$", target))
  pattern <- paste0(partial_prefix(target), Sys.getpid(), "-")
  tempfile(pattern, dirname(target), c(extension, "")[[1]])
}

# A process that is killed while it writes leaves its partial file behind.
remove_abandoned <- function(target) {
  pattern <- paste0("^[.]", substring(partial_prefix(target), 2L), "([0-9]{1,9})-.*")
  for (name in list.files(dirname(target), pattern, all.files = TRUE)) {
    writer <- as.integer(sub(pattern, "\\1", name))
    if (native_process_is_gone(writer)) unlink(file.path(dirname(target), name), expand = FALSE)
  }
}
