test_that("every problem is reported at once, with its file", {
  withr::local_seed(1)
  path <- withr::local_tempdir()
  image <- function(name, x = 255 * random_image(4, 6)) {
    write_png(x, path, "images", paste0(name, ".png"))
  }
  mask <- function(name, x = matrix(0, 4, 6)) write_png(x, path, "masks", paste0(name, ".png"))
  for (name in c(1:7, 9)) image(name)
  for (name in 1:8) mask(name)
  writeLines("<html>", image(2))
  mask(3, matrix(0, 6, 4))
  mask(4, matrix(7, 4, 6))
  image(5, 255 * random_image(5, 6))
  mask(5, matrix(0, 5, 6))
  file.copy(image(1), image(6), overwrite = TRUE)
  writeLines("<html>", mask(7))
  dls <- suppressWarnings(
    SegmentationDataLoaders_from_folder(path, codes = c("a", "b"), splitter = IndexSplitter(6:7))
  )
  report <- check_data(dls)
  problems <- report$problems
  expect_setequal(paste(problems$problem, parent_label(problems$file), basename(problems$file)), c(
    "unreadable images 2.png", "wrong size masks 3.png", "unknown values masks 4.png",
    "wrong size images 5.png", "in both splits images 6.png", "unreadable masks 7.png",
    "unpaired masks 8.png", "unpaired images 9.png"
  ))
  expect_output(print(report), "8 problems.*No training image shows 'b'")
})

test_that("class frequencies are those of the masks", {
  withr::local_seed(2)
  masks <- replicate(4, matrix(sample(c(0, 2, 255), 24, TRUE), 4), simplify = FALSE)
  dls <- SegmentationDataLoaders_from_arrays(
    replicate(4, random_image(4, 6), simplify = FALSE), masks,
    codes = letters[1:3], void = 255, splitter = IndexSplitter(4)
  )
  report <- check_data(dls)
  count <- function(masks) as.vector(table(factor(unlist(masks), c(0:2, 255))))
  expect_identical(nrow(report$problems), 0L)
  expect_equal(report$classes, data.frame(
    id = c(0:2, 255), class = c(letters[1:3], "(void)"), train = count(masks[1:3]),
    valid = count(masks[4]), share = c(proportions(count(masks)[1:3]), NA), images = c(4, 0, 4, 4)
  ))
})
