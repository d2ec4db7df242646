test_that("grey is repeated among colour, and colour can be turned grey", {
  withr::local_seed(1)
  dir <- withr::local_tempdir()
  colour <- random_image(6, 8)
  files <- list(write_png(255 * colour[, , 1], dir, "1.png"), write_png(255 * colour, dir, "2.png"))
  masks <- rep(list(matrix(0, 6, 8)), 2)
  expected <- list(colour[, , c(1, 1, 1)], colour)
  expect_equal(one_batch(memory_dls(files, masks))$x, expected, tolerance = 1e-6)
  expect_identical(memory_dls(files[1], masks[1])$channels, 1L)
  grey <- one_batch(memory_dls(files, masks, channels = 1))$x[[2]]
  expect_equal(c(grey), c(matrix(colour, ncol = 3) %*% c(0.299, 0.587, 0.114)), tolerance = 1e-6)
  expect_error(
    one_batch(memory_dls(files, masks, channels = 5)), "1.png' has 1 channel",
    class = "lazytorch_error_shape"
  )
})

test_that("every channel is resampled and augmented as one alone would be", {
  withr::local_seed(2)
  image <- array(rnorm(20 * 30 * 7, 100, 50), c(20, 30, 7))
  tfms <- list(Resize(c(13, 16)), aug_transforms(flip_vert = TRUE, max_lighting = 0))
  batch <- function(x) {
    dls <- memory_dls(list(x), list(matrix(0, 20, 30)), batch_tfms = tfms)
    withr::with_seed(1, one_batch(dls)$x[[1]])
  }
  whole <- batch(image)
  for (channel in c(1, 4, 7)) {
    expect_equal(whole[, , channel], batch(image[, , channel])[, , 1], tolerance = 1e-5)
  }
  # The path for 8-bit colour is a separate one.
  colour <- random_image(20, 30)
  expect_equal(
    batch(array(as.raw(round(255 * colour)), dim(colour))), batch(colour), tolerance = 1e-4
  )
})

test_that("statistics are those of the training pixels that have data", {
  withr::local_seed(3)
  images <- lapply(c(5, 9, 12), function(n) array(rnorm(n * 40, 1e4, 1:5), c(n, 8, 5)))
  images[[1]][1:2, , ] <- NA
  images[[2]][1, 1, 2] <- Inf
  masks <- lapply(images, function(image) matrix(0, nrow(image), 8))
  dls <- SegmentationDataLoaders_from_arrays(
    images, masks,
    splitter = IndexSplitter(3), batch_tfms = Normalize(), bs = 1
  )
  pixels <- do.call(rbind, lapply(images[1:2], matrix, ncol = 5))
  pixels[!is.finite(pixels)] <- NA
  centre <- colMeans(pixels, na.rm = TRUE)
  spread <- sqrt(colMeans(sweep(pixels, 2, centre)^2, na.rm = TRUE))
  expect_equal(image_stats(dls)$mean, centre, tolerance = 1e-7)
  expect_equal(image_stats(dls)$std, spread, tolerance = 1e-3)
  expected <- scale(matrix(images[[3]], ncol = 5), centre, spread)
  expect_equal(c(one_batch(dls$valid)$x[[1]]), c(expected), tolerance = 2e-3)
  expect_identical(image_stats(memory_dls(list(matrix(7, 2, 2)), list(diag(2))))$std, 1)
  expect_error(
    memory_dls(images, masks, batch_tfms = Normalize_from_stats(imagenet_stats())), "5 channels",
    class = "lazytorch_error_shape"
  )
})

test_that("pixels with no data are void, take the mean, and never bleed into others", {
  image <- array(rep(c(1000, 3000), each = 256), c(16, 16, 2))
  image[1:7, , ] <- NA
  files <- list(write_geotiff(image, "INT2S"), write_geotiff(image, "FLT4S"), image)
  stats <- Normalize_from_stats(c(500, 1000), c(500, 1000))
  load <- function(images, ...) {
    masks <- rep(list(matrix(1, 16, 16)), length(images))
    memory_dls(
      images, masks, codes = c("a", "b"), batch_tfms = list(Resize(8), stats), ...
    )$valid[[1]]
  }
  batch <- load(files)
  arrays <- batch_arrays(batch)
  expect_equal(attr(batch$y, "void"), -1)
  for (i in 1:3) {
    expect_equal(arrays$y[i, , 1], rep(c(-1, 1), c(3, 5)))
    expect_equal(arrays$x[i, , , 1], outer(1:2, rep(0:1, c(3, 5))), tolerance = 1e-5)
  }
  declared <- load(list(replace(image, is.na(image), -9999)), no_data = -9999)
  expect_equal(as.array(declared$x)[1, , , ], arrays$x[1, , , ])

  # 0 in one channel alone is a dark pixel.
  dark <- array(c(0, 0, 0, 5), c(1, 2, 2))
  expect_equal(c(one_batch(memory_dls(list(dark), list(t(0:1)), no_data = 0))$y), c(-1, 1))
})

test_that("the flood scene loads with its 13 bands as GDAL reads them", {
  skip_if_not_installed("terra")
  file <- real_data("floods", "Spain_7370579_S2Hand.tif")
  dls <- memory_dls(
    list(file), list(real_data("floods", "Spain_7370579_LabelHand.tif")),
    codes = c("Land", "Water"), void = -1
  )
  expected <- terra::as.array(terra::rast(file))
  known <- !is.na(expected)
  expect_equal(one_batch(dls)$x[[1]][known], expected[known])
})
