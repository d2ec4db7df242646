entropy_by_hand <- function(probabilities, over) {
  apply(probabilities, over, function(p) -sum(ifelse(p > 0, p * log(p), 0)))
}

expect_entropy_of_probabilities <- function(learn, image, ...) {
  expected <- entropy_by_hand(unname(predict(learn, image, "prob", ...)[[1]]), 1:2)
  found <- predict(learn, image, "entropy", ...)[[1]]
  expect_equal(found, structure(expected, codes = learn$dls$vocab), tolerance = 1e-5)
  found
}

test_that("an entropy map is that of the probabilities: whole, in tiles, flipped and resized", {
  withr::local_seed(1)
  image <- random_image(50, 70)
  learn <- filter_learner()
  whole <- expect_entropy_of_probabilities(learn, image)
  expect_equal(
    expect_entropy_of_probabilities(learn, image, tile = 32, overlap = 8), whole, tolerance = 1e-5
  )
  expect_entropy_of_probabilities(learn, image, tta = "dihedral", tile = 32, overlap = 8)
  expect_entropy_of_probabilities(filter_learner(item_tfms = Resize(20)), image)
  expect_entropy_of_probabilities(learn, lt_randn(c(2, 3, 6, 5)), tta = TRUE)

  with_no_grad(learn$model$weight$mul_(1e6))
  expect_lt(stats::median(expect_entropy_of_probabilities(learn, image, tta = FALSE)), 1e-6)
  with_no_grad(learn$model$weight$zero_())
  expect_equal(range(predict(learn, image, "entropy")[[1]]), rep(log(3), 2), tolerance = 1e-6)
})

test_that("entropy goes to a TIFF file or a SpatRaster, with NA where there is no data", {
  skip_if_not_installed("terra")
  withr::local_seed(2)
  learn <- filter_learner()
  image <- random_image(40, 45)
  image[3, 4, ] <- NA
  expected <- c(predict(learn, image, "entropy")[[1]])
  expect_identical(which(is.na(expected)), 123L)
  cells <- function(raster) replace(c(terra::as.array(raster)), 123, NA)

  source <- write_geotiff(image, "FLT4S")
  folder <- withr::local_tempdir()
  written <- terra::rast(predict(learn, source, "entropy", folder, tile = 32, overlap = 8))
  raster <- predict(learn, terra::rast(source), "entropy")
  for (map in list(written, raster)) {
    expect_true(terra::compareGeom(map, terra::rast(source)))
    expect_true(is.na(map[3, 4][[1]]))
    expect_equal(cells(map), expected, tolerance = 1e-5)
  }
  expect_named(raster, "entropy")
  expect_error(predict(learn, image, "entropy", file.path(folder, "a.png")), "must be a TIFF")
})

test_that("a classifier has an entropy for each image, and a line of text for each frame", {
  withr::local_seed(3)
  images <- replicate(3, random_image(4, 4), simplify = FALSE)
  label <- function(x) c("b", "a")[1 + identical(x, images[[1]])]
  block <- DataBlock(c(ImageBlock(), CategoryBlock()), NULL, IndexSplitter(3), label)
  learn <- Learner(dataloaders(block, images, bs = 2), Sequential(Flatten(), Linear(48, 2)))
  names(images) <- c("x", "y", "z")
  expected <- entropy_by_hand(predict(learn, images, "prob", tta = TRUE), 1)
  expect_equal(predict(learn, images, "entropy", tta = TRUE), expected, tolerance = 1e-6)

  reader <- ctc_learner(line_loaders(rendered_lines(c("ab", "ba", "abb", "b"))))
  line <- reader$dls$train$items[1]
  expected <- entropy_by_hand(predict(reader, line, "prob")[[1]], 1)
  expect_equal(predict(reader, line, "entropy")[[1]], expected, tolerance = 1e-5)
})

test_that("the plot is dark where the model is sure, and bright where it is not", {
  skip_if_not_installed("png")
  map <- structure(cbind(matrix(0, 20, 10), matrix(log(3), 20, 10)), codes = c("a", "b", "c"))
  file <- withr::local_tempfile(fileext = ".png")
  plot_entropy(map, figsize = c(3, 3), file = file, dpi = 50)
  picture <- png::readPNG(file)
  ends <- grDevices::col2rgb(grDevices::hcl.colors(2, "Inferno")) / 255
  expect_equal(cbind(picture[60, 50, 1:3], picture[60, 100, 1:3]), unname(ends), tolerance = 0.01)

  withr::local_pdf(NULL)
  expect_no_error(plot_entropy(list(map, matrix(NA_real_, 3, 9)), list(file, matrix(1:27, 3))))
  bad <- alist(
    plot_entropy(matrix(1L)), plot_entropy(list()), plot_entropy(map, c(file, file)),
    plot_entropy(map, 1), plot_entropy(map, vmax = 0)
  )
  for (code in bad) expect_error(eval(code), class = "lazytorch_error_value", label = deparse(code))
})
