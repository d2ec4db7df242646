pixels_of <- function(file) aperm(as.array(read_image(file)), c(2, 3, 1))

saved <- function(bytes, fileext = ".png") {
  file <- withr::local_tempfile(fileext = fileext, .local_envir = parent.frame())
  writeBin(as.raw(bytes), file)
  file
}

big_endian <- function(x, size = 4L) writeBin(as.integer(x), raw(), size, endian = "big")

# Bit by bit, lowest first, because R has no unsigned integers.
png_crc <- function(bytes) {
  polynomial <- as.logical(rawToBits(as.raw(c(0x20, 0x83, 0xb8, 0xed))))
  crc <- rep(TRUE, 32)
  for (bit in as.logical(rawToBits(bytes))) {
    crc <- xor(c(crc[-1], FALSE), polynomial & xor(crc[[1]], bit))
  }
  rev(packBits(!crc, "raw"))
}

# The kinds of PNG that the png package cannot write. `rows` is a list of packed samples.
png_bytes <- function(height, width, depth, type, rows, palette = NULL) {
  chunk <- function(name, data) {
    body <- c(charToRaw(name), as.raw(data))
    c(big_endian(length(data)), body, png_crc(body))
  }
  c(
    as.raw(c(0x89, 0x50, 0x4e, 0x47, 0x0d, 0x0a, 0x1a, 0x0a)),
    chunk("IHDR", c(big_endian(c(width, height)), as.raw(c(depth, type, 0, 0, 0)))),
    if (!is.null(palette)) chunk("PLTE", palette),
    chunk("IDAT", memCompress(unlist(lapply(rows, function(row) c(as.raw(0), as.raw(row)))))),
    chunk("IEND", raw())
  )
}

as_rgb <- function(x) {
  channels <- if (is.matrix(x)) 1L else dim(x)[[3]]
  array(x, c(dim(x)[1:2], channels))[, , if (channels < 3L) c(1, 1, 1) else 1:3, drop = FALSE]
}

test_that("grey, colour and alpha read as the png and jpeg packages read them", {
  skip_if_not_installed("png")
  skip_if_not_installed("jpeg")
  withr::local_seed(1)
  for (channels in 1:4) {
    # The extension lies, on purpose.
    file <- saved(png::writePNG(array(runif(35 * channels), c(5, 7, channels))), ".jpg")
    expect_equal(pixels_of(file), as_rgb(png::readPNG(file)), tolerance = 1e-6)
  }
  for (image in list(random_image(19, 21), random_image(19, 21)[, , 1])) {
    file <- saved(jpeg::writeJPEG(image))
    expect_equal(pixels_of(file), as_rgb(jpeg::readJPEG(file)), tolerance = 0.01)
  }
  expect_s3_class(read_image(file), "TensorImage")
})

test_that("16 bits are kept, and masks give their stored values", {
  values <- c(0, 1, 300, 65535)
  deep <- saved(png_bytes(1, 4, 16, 0, list(rbind(values %/% 256, values %% 256))))
  expect_equal(pixels_of(deep)[1, , 2] * 65535, values, tolerance = 1e-6)
  expect_equal(c(as.array(read_mask(deep))), values)

  palette <- saved(png_bytes(1, 4, 2, 3, list(0x24), palette = c(9, 9, 9, 255, 0, 0, 0, 0, 255)))
  expect_equal(c(as.array(read_mask(palette, c("a", "b", "c")))), c(0, 2, 1, 0))
  expect_equal(pixels_of(palette)[1, 2, ], c(0, 0, 1))

  one_bit <- saved(png_bytes(1, 3, 1, 0, list(0xa0)))
  expect_equal(c(as.array(read_mask(one_bit))), c(1, 0, 1))
  grey_as_rgb <- saved(png_bytes(1, 2, 8, 2, list(c(3, 3, 3, 1, 1, 1))))
  expect_equal(c(as.array(read_mask(grey_as_rgb))), c(3, 1))
})

test_that("a mask that does not hold the codes' ids is refused", {
  skip_if_not_installed("jpeg")
  colour <- saved(png_bytes(1, 2, 8, 2, list(c(0, 0, 0, 128, 64, 0))))
  expect_error(read_mask(colour), "128, 64, 0", class = "lazytorch_error_file")
  lossy <- saved(jpeg::writeJPEG(matrix(0, 8, 8)))
  expect_error(read_mask(lossy), "JPEG", class = "lazytorch_error_file")

  file <- saved(png_bytes(1, 3, 8, 0, list(c(0, 255, 2))))
  error <- expect_error(read_mask(file, letters[1:3]), class = "lazytorch_error_value")
  expect_match(conditionMessage(error), paste0(basename(file), ".*value 255.*void = 255"))
  expect_equal(c(as.array(read_mask(file, letters[1:3], void = c(254, 255)))), c(0, 255, 2))
  expect_error(read_mask(file, letters[1:3], void = 2), "outside", class = "lazytorch_error_value")
})

test_that("all eight EXIF orientations come out upright, in either byte order", {
  skip_if_not_installed("jpeg")
  withr::local_seed(2)
  plain <- jpeg::writeJPEG(random_image(6, 10))
  stored <- pixels_of(saved(plain))[, , 1]
  upright <- list(
    stored, stored[, 10:1], stored[6:1, 10:1], stored[6:1, ],
    t(stored), t(stored)[, 6:1], t(stored)[10:1, 6:1], t(stored)[10:1, ]
  )
  for (orientation in 1:8) {
    for (endian in c("big", "little")) {
      numbers <- function(x, size) writeBin(as.integer(x), raw(), size, endian = endian)
      exif <- c(
        charToRaw("Exif"), raw(2), charToRaw(if (endian == "big") "MM" else "II"),
        numbers(42, 2), numbers(8, 4), numbers(c(1, 0x112, 3), 2), numbers(1, 4),
        numbers(c(orientation, 0), 2), raw(4)
      )
      segment <- c(as.raw(c(0xff, 0xe1)), big_endian(length(exif) + 2, 2L), exif)
      file <- saved(append(plain, segment, after = 2))
      expect_equal(pixels_of(file)[, , 1], upright[[orientation]])
    }
  }
})

test_that("bad files give an error with their name and the cause", {
  skip_if_not_installed("png")
  skip_if_not_installed("jpeg")
  withr::local_seed(3)
  refused <- function(file, cause) {
    pattern <- paste0(basename(file), ".*", cause)
    expect_error(read_image(file), pattern, class = "lazytorch_error_file")
  }
  image <- random_image(32, 32)
  for (bytes in list(png::writePNG(image), jpeg::writeJPEG(image))) {
    for (part in c(0.1, 0.7, 0.99)) refused(saved(head(bytes, part * length(bytes))), "truncated")
  }
  refused(tempfile(), "does not exist")
  refused(tempdir(), "folder")
  refused(saved(raw()), "empty")
  refused(saved(charToRaw("<html>")), "neither PNG nor JPEG")
  refused(saved(c(0x49, 0x49, 0x2a, 0, 8, 0, 0, 0)), "TIFF")
  refused(saved(png_bytes(60000, 60000, 16, 6, list(0))), "limits")
  refused(saved(png_bytes(1, 2^31 - 1, 8, 0, list(0))), "limits")
})

test_that("damaged files are read or refused, and nothing worse", {
  skip_if_not_installed("jpeg")
  withr::local_seed(4)
  bytes <- jpeg::writeJPEG(random_image(16, 16))
  outcomes <- replicate(60, {
    file <- saved(replace(bytes, sample(length(bytes), 2), as.raw(sample(0:255, 2))))
    tryCatch(class(read_image(file))[[1]], lazytorch_error_file = function(error) "refused")
  })
  expect_setequal(outcomes, c("TensorImage", "refused"))
})

test_that("every valid file of the PNG suite reads, and every corrupt one is refused", {
  skip_if_not_installed("png")
  files <- get_image_files(real_data("pngsuite"))
  corrupt <- startsWith(files$name, "x")
  for (file in files[corrupt]) expect_error(read_image(file), class = "lazytorch_error_file")
  difference <- vapply(as.character(files[!corrupt]), function(file) {
    max(abs(pixels_of(file) - as_rgb(suppressWarnings(png::readPNG(file)))))
  }, numeric(1))
  expect_gt(length(difference), 160)
  expect_equal(names(which(difference > 1e-6)), character())
})

test_that("real JPEGs and palette masks read", {
  skip_if_not_installed("jpeg")
  for (name in c("cat.jpg", "sampling_factors.jpg")) {
    file <- real_data("jpeg_tiff", name)
    expect_lt(mean(abs(pixels_of(file) - jpeg::readJPEG(file))), 0.005)
  }
  inks <- jpeg::readJPEG(real_data("jpeg_tiff", "cymk.jpg"))
  colours <- pixels_of(real_data("jpeg_tiff", "cymk.jpg"))
  expect_lt(mean(abs(colours - inks[, , 1:3] * c(inks[, , 4]))), 0.005)

  turned <- lapply(get_image_files(real_data("exif")), function(file) read_image(file))
  for (image in turned[-1]) expect_lt((image - turned[[1]])$abs()$mean()$item(), 0.03)

  voc <- read_mask(real_data("voc", "SegmentationClass", "2011_000003.png"))
  expect_setequal(c(as.array(voc)), c(0, 5, 15, 255))
})
