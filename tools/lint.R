# Usage: Rscript tools/lint.R FILE...
# Runs lintr from the top of the checkout. lintr looks names up in the installed package.

library(lazytorch)
library(testthat)

# Functions in test files may call the tests' helpers, which would otherwise look undefined.
helpers <- new.env(parent = asNamespace("lazytorch"))
invisible(source_test_helpers("tests/testthat", env = helpers))
attach(helpers, warn.conflicts = FALSE)

files <- commandArgs(trailingOnly = TRUE)
found <- parallel::mclapply(files, lintr::lint, mc.cores = 2)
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
