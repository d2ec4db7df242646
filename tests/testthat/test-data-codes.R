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
    paste0("\n", codes, "\n \n", collapse = ""),
    paste0("id;name\r\n", paste0(2:0, " ; ", rev(codes), "\r\n", collapse = "")),
    paste0(codes, "\t", 0:2, "\n", collapse = ""),
    paste0("sep=,\n", paste0('"', codes, '",', 0:2, ",0,0\n", collapse = "")),
    sub("\u00ea", "e\u0302", windows),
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
  refused("Class\nSky\nRoad\n", "looks like a header")
  refused("{a}\nRoad\n{a}\n", "twice, at names 1 and 3")
  refused("1;Sky\n2;Road\n", "do not count from 0.*values =")
  refused("Sky;Himmel\nRoad;Weg\n", "several columns")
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

test_that("colour tables read in their usual forms", {
  expected <- MaskBlock(colors = c(Sky = "#804000", `Traffic light` = "#0000FF"))
  tables <- c(
    "\ufeffname;r;g;b\r\nSky;128;64;0\r\n\r\n Traffic light ;0;0;255\r\n",
    "Blue,Green,Red,Class\n0,64,128,Sky\n255,0,0,Traffic light",
    "128 64 0\tSky\n0 0 255\tTraffic light\n",
    "128 64 0 Sky\n0 0 255 \"Traffic light\"\n",
    "id,class,colour\n1,Traffic light,#0000ff\n0,Sky,#804000\n",
    "Sky,\"(128, 64, 0)\"\nTraffic light,\"(0, 0, 255)\"\n"
  )
  for (table in tables) expect_identical(MaskBlock(colors = file_of(table)), expected)
  frame <- data.frame(class = c("Sky", "Traffic light"), r = c(128, 0), g = c(64, 0), b = c(0, 255))
  expect_identical(MaskBlock(colors = frame), expected)
  expect_identical(MaskBlock(frame$class, colors = as.matrix(frame[-1])), expected)
  for (table in c("Sky,128,64\nRoad,0,0\n", "Sky,128,64,300\nRoad,0,0,0\n")) {
    expect_error(MaskBlock(colors = file_of(table)), "column", class = "lazytorch_error_file")
  }
  table <- file_of("Sky,128,64,0\nRoad,#N/A,0,0\nCar,1,1,1")
  expect_error(MaskBlock(colors = table), "#N/A", class = "lazytorch_error_file")
  expect_identical(
    MaskBlock(values = file_of("value;name\n10;Water\n40;Crops\n")),
    MaskBlock(values = c(Water = 10, Crops = 40))
  )
})
