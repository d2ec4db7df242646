test_that("a random split has the asked share, and follows set.seed()", {
  split <- withr::with_seed(1, RandomSplitter(0.29)(1:100))
  expect_length(split$valid, 29)
  expect_equal(sort(c(split$train, split$valid)), 1:100)
  expect_identical(withr::with_seed(1, RandomSplitter(0.29)(1:100)), split)
  expect_false(identical(withr::with_seed(2, RandomSplitter(0.29)(1:100)), split))
  expect_length(RandomSplitter()(1:3)$valid, 1)
  expect_error(RandomSplitter(20), "valid_pct", class = "lazytorch_error_value")
})

test_that("a splitter's own seed neither reads nor changes R's generator", {
  expected <- RandomSplitter(seed = 5)(1:50)
  withr::local_seed(1, .rng_kind = "L'Ecuyer-CMRG")
  before <- .Random.seed
  expect_identical(RandomSplitter(seed = 5)(1:50), expected)
  expect_identical(.Random.seed, before)
})

test_that("listed names match with or without extension and folder", {
  files <- c("/d/one/a.png", "/d/two/a.png", "/d/one/b.1.png", "/d/one/c d.JPG")
  valid <- function(text) {
    file <- withr::local_tempfile()
    writeBin(charToRaw(text), file)
    FileSplitter(file)(files)$valid
  }
  expect_equal(valid("\ufeffb.1.png \r\n\r\n c d\r\n"), 3:4)
  expect_equal(valid("a.png"), 1:2)
  expect_equal(valid("two\\a\n./b.1\n/d/one/c d.JPG"), 2:4)
  expect_warning(expect_equal(valid("b.1\n{z}"), 3), "{z}", fixed = TRUE)
  expect_error(valid("z.png"), "No name", class = "lazytorch_error_file")
  expect_error(valid("\n"), "lists no files", class = "lazytorch_error_file")
})
