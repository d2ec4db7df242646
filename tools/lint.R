# Usage: Rscript tools/lint.R FILE...
# Runs lintr from the top of the checkout. lintr looks names up in the installed package.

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

files <- commandArgs(trailingOnly = TRUE)
found <- parallel::mclapply(files, lint_file, mc.cores = 2)
for (i in seq_along(files)) {
  if (!is.list(found[[i]])) stop("lintr failed on ", files[i], ": ", found[[i]])
  for (lint in found[[i]]) {
    cat(sprintf(
      "%s:%d:%d: [%s] %s\n",
      files[i], lint$line_number, lint$column_number, lint$linter, lint$message
    ))
  }
}
quit(status = as.integer(any(lengths(found) > 0)))
