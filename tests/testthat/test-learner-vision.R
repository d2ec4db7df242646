test_that("a classifier learns from folders of grey images", {
  skip_if_not_installed("png")
  set.seed(1)
  path <- withr::local_tempdir()
  for (folder in outer(c("train", "valid"), c("dark", "light"), file.path)) {
    dir.create(file.path(path, folder), recursive = TRUE)
    for (i in seq_len(if (startsWith(folder, "train")) 80 else 8)) {
      image <- matrix(stats::runif(256, 0, 0.1) + 0.8 * endsWith(folder, "light"), 16)
      png::writePNG(image, file.path(path, folder, paste0(i, ".png")))
    }
  }
  dls <- ImageDataLoaders_from_folder(path, bs = 16)
  learn <- cnn_learner(dls, resnet18(FALSE), metrics = c(accuracy, error_rate))
  expect_identical(learn$architecture[c("n_in", "n_out")], list(n_in = 1L, n_out = 2L))
  # Running statistics need some fifty steps to forget where they began.
  history <- fit_quietly(learn, 6, 1e-3)
  expect_identical(history$accuracy[[6]], 1)
  expect_equal(history$error_rate, 1 - history$accuracy)

  expect_error(unet_learner(dls, resnet18(FALSE)), "vision_", class = "lazytorch_error_value")
  masks <- folder_dls(local_scenes(5))
  expect_error(cnn_learner(masks, resnet18(FALSE)), "unet_learner", class = "lazytorch_error_value")
})

test_that("the vignette's script tells threes from sevens", {
  skip_if(Sys.getenv("LAZYTORCH_TEST_LARGE") == "", "needs LAZYTORCH_TEST_LARGE")
  set.seed(1)
  dls <- ImageDataLoaders_from_folder(real_data("mnist_tiny"), bs = 32)
  learn <- vision_learner(dls, resnet18(pretrained = FALSE), metrics = accuracy)
  expect_gt(fit_quietly(learn, 3, 3e-3)$accuracy[[3]], 0.98)
})
