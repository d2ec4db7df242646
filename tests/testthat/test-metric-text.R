# The textbook recursion.
levenshtein <- function(a, b) {
  row <- 0:length(b)
  for (i in seq_along(a)) {
    above <- row
    row[[1]] <- i
    for (j in seq_along(b)) {
      row[[j + 1]] <- min(above[[j + 1]] + 1, row[[j]] + 1, above[[j]] + (a[[i]] != b[[j]]))
    }
  }
  row[[length(row)]]
}

test_that("error rates are all the edits over all the targets' length", {
  set.seed(1)
  kinds <- list(
    list(character_error_rate, c("a", "A", " ", "\u00e9", "\u4e2d", "\U0001f600"), ""),
    list(word_error_rate, c("cat", "cats", "a", "Cat", "\u00e9t\u00e9"), " ")
  )
  for (kind in kinds) {
    for (i in 1:10) {
      draw <- function() lapply(sample(0:7, 4), sample, x = kind[[2]], replace = TRUE)
      found <- draw()
      wanted <- draw()
      joined <- function(x) vapply(x, paste, "", collapse = kind[[3]])
      expect_identical(
        kind[[1]](joined(found), joined(wanted)),
        sum(mapply(levenshtein, found, wanted)) / sum(lengths(wanted))
      )
    }
  }
})

test_that("error rates take any spacing, encoding and locale, and empty targets", {
  expect_identical(word_error_rate(" a\tb\u00a0 c\n", "a b c"), 0)
  expect_identical(character_error_rate(iconv("\u00e9a", "UTF-8", "latin1"), "\u00e9b"), 0.5)
  withr::with_locale(c(LC_CTYPE = "C"), {
    expect_identical(character_error_rate("\u00e9a", factor("\u4e2da")), 0.5)
  })
  expect_identical(character_error_rate(c("", "ab"), c("", "")), 2)
  expect_identical(word_error_rate(character(), character()), 0)
  expect_error(character_error_rate("a", c("a", "b")), "1 string", class = "lazytorch_error_shape")
  expect_error(word_error_rate(NA_character_, "a"), "input", class = "lazytorch_error_value")
})
