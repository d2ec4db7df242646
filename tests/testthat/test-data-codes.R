file_of <- function(bytes) {
  file <- withr::local_tempfile(.local_envir = parent.frame())
  writeBin(if (is.raw(bytes)) bytes else charToRaw(bytes), file)
  file
}

test_that("codes read the same however the file was saved", {
  codes <- c("Sky", "For\u00eat", "Traffic light")
  encode <- function(text, to) iconv(text, "UTF-8", to, toRaw = TRUE)[[1]]
  windows <- paste0(codes, "\r\n", collapse = "")
  saved <- list(
    paste(codes, collapse = "\n"),
    paste(codes, collapse = "\r"),
    paste0("\ufeff", windows, "\r\n\r\n"),
    paste0(" ", codes, "\u00a0\t\n", collapse = ""),
    paste0('"', codes, '";;\n', collapse = ""),
    encode(windows, "CP1252"),
    encode(paste0("\ufeff", windows), "UTF-16LE"),
    encode(paste0("\ufeff", windows), "UTF-16BE")
  )
  for (bytes in saved) expect_identical(read_codes(file_of(bytes)), codes)
})

test_that("a file whose ids would be a guess is refused", {
  refused <- function(bytes, cause) {
    expect_error(read_codes(file_of(bytes)), cause, class = "lazytorch_error_file")
  }
  refused("Sky\n\nRoad\n", "blank at line 2")
  refused("{a}\nRoad\n{a}\n", "twice, at lines 1 and 3")
  refused("0;Sky\n1;Road\n", "several columns")
  refused(raw(), "no class names")
  refused(as.raw(c(80, 75, 3, 4, 0, 0)), "not plain text")
  expect_error(read_codes(tempfile()), "does not exist", class = "lazytorch_error_file")
  expect_error(read_codes(tempdir()), "is a folder", class = "lazytorch_error_file")
})

test_that("codes given in R are cleaned too", {
  expect_identical(check_codes(c("\ufeffSky\r", " Road ", "", " ")), c("Sky", "Road"))
  expect_identical(check_codes(factor(c("Sky", "Road"))), c("Sky", "Road"))
  expect_identical(check_codes(list("Sky", "Road")), c("Sky", "Road"))
  expect_error(check_codes(c("a", NA)), "NA at position 2", class = "lazytorch_error_value")
  expect_error(check_codes(c("a", "a ")), "twice", class = "lazytorch_error_value")
  expect_error(check_codes(1:3), "character vector", class = "lazytorch_error_value")
})
