# `tools/run bench compare`, on reports with known changes.

compare <- function(before, after) {
  paths <- vapply(list(before, after), function(times) {
    results <- lapply(names(times), function(case) {
      side <- if (case == "peer") "peer tuned" else "lazytorch"
      list(benchmark = "step", case = case, side = side, form = "", seconds = times[[case]])
    })
    path <- tempfile(fileext = ".json")
    jsonlite::write_json(list(results = results), path, auto_unbox = TRUE)
    path
  }, "")
  arguments <- shQuote(c("../../inst/benchmarks/compare.R", paths))
  suppressWarnings(system2(file.path(R.home("bin"), "Rscript"), arguments, TRUE, TRUE))
}

verdict <- function(output, case) grep(paste0(" ", case, " "), output, value = TRUE)

steady <- c(0.99, 1, 1.01, 1, 1.02)

test_that("a change is real only beyond the spread of the runs", {
  output <- compare(
    list(up = steady, down = steady, tiny = steady, wild = steady, once = 1),
    list(
      up = 1.2 * steady, down = steady / 2, tiny = 1.03 * steady, wild = c(0.7, 1.3, 2.2), once = 2
    )
  )
  expected <- c(up = "slower", down = "faster", tiny = "noise", wild = "noise", once = "too few")
  for (case in names(expected)) expect_match(verdict(output, case), expected[[case]])
  expect_identical(attr(output, "status"), 1L)
})

test_that("a change that the peer shares is the machine's", {
  output <- compare(
    list(ours = steady, peer = steady), list(ours = 1.2 * steady, peer = 1.2 * steady)
  )
  expect_match(verdict(output, "ours"), "noise")
  expect_null(attr(output, "status"))
})

test_that("what is no report is refused by name", {
  expect_match(compare(list(), list(ours = steady))[[1]], "json' is not a report")
})
