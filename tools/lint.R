# Usage: Rscript tools/lint.R CACHE FILE...
# Runs lintr from the top of the checkout. lintr looks names up in the installed package.
# The folder CACHE remembers which files have passed.

library(lazytorch)
library(testthat)

# Functions in test files may call the tests' helpers, which would otherwise look undefined.
helpers <- new.env(parent = asNamespace("lazytorch"))
invisible(source_test_helpers("tests/testthat", env = helpers))
attach(helpers, warn.conflicts = FALSE)

# The benchmarks share their harness in the same way.
harness <- new.env()
for (file in list.files("inst/benchmarks", "^(harness|suite-)", full.names = TRUE)) {
  sys.source(file, harness)
}

lint_file <- function(file) {
  if (startsWith(file, "inst/benchmarks/")) {
    attach(harness, warn.conflicts = FALSE)
    on.exit(detach("harness"))
  }
  lintr::lint(file)
}

# Beside a file's own text, its lints rest on the settings and on the names that it may use, with
# their arguments.
signatures <- lapply(list(asNamespace("lazytorch"), helpers, harness), function(env) {
  lapply(as.list(env, sorted = TRUE), function(x) if (is.function(x)) deparse(formals(x)))
})
context <- list(R.home(), lapply(c(".lintr", "NAMESPACE", "tools/lint.R"), readLines), signatures)
arguments <- commandArgs(trailingOnly = TRUE)
cache <- file.path(arguments[[1]], rlang::hash(context))
dir.create(cache, recursive = TRUE, showWarnings = FALSE)
stamp_of <- function(file) file.path(cache, rlang::hash(list(file, rlang::hash_file(file))))

files <- Filter(function(file) !file.exists(stamp_of(file)), arguments[-1])
cat(length(files), "of", length(arguments) - 1, "files to check\n")
stamps <- vapply(files, stamp_of, "")
found <- parallel::mclapply(files, lint_file, mc.cores = 2)
for (i in seq_along(files)) {
  if (!is.list(found[[i]])) stop("lintr failed on ", files[i], ": ", found[[i]])
  if (length(found[[i]]) == 0) file.create(stamps[[i]])
  for (lint in found[[i]]) {
    cat(sprintf(
      "%s:%d:%d: [%s] %s\n",
      files[i], lint$line_number, lint$column_number, lint$linter, lint$message
    ))
  }
}
quit(status = as.integer(any(lengths(found) > 0)))
