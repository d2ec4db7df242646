# Files that changed in the last moments are not cached.
aged <- function(files, seconds = 60) Sys.setFileTime(files, Sys.time() - seconds)

aged_scenes <- function(..., env = parent.frame()) {
  path <- local_scenes(..., env = env)
  aged(list.files(path, full.names = TRUE, recursive = TRUE))
  native_release_cached_memory()
  path
}

epoch_of <- function(loader) withr::with_seed(1, lapply(loader, batch_arrays))

test_that("cached images give the batches that decoding gives", {
  dls <- folder_dls(aged_scenes(), batch_tfms = aug_transforms())
  expected <- withr::with_options(list(lazytorch.cache_images = FALSE), epoch_of(dls$train))
  expect_identical(memory_stats()$cached_images, 0)
  expect_identical(epoch_of(dls$train), expected)
  expect_gt(memory_stats()$cached_images, 8 * 24 * 32 * 4)
  expect_identical(epoch_of(dls$train), expected)
})

test_that("a file that has changed or gone is not served from the cache", {
  dls <- folder_dls(aged_scenes())
  before <- epoch_of(dls$valid)[[1]]
  for (files in list(dls$valid$items, dls$valid$masks)) {
    file.copy(files[[2]], files[[1]], overwrite = TRUE)
    aged(files[[1]], 30)
  }
  after <- epoch_of(dls$valid)[[1]]
  expect_identical(after$x[1, , , ], before$x[2, , , ])
  expect_identical(after$y[1, , ], before$y[2, , ])
  unlink(dls$valid$masks[[1]])
  expect_error(epoch_of(dls$valid), class = "lazytorch_error_file")
})

test_that("a cached mask is still checked against other codes", {
  path <- aged_scenes()
  epoch_of(folder_dls(path)$valid)
  writeLines(c("a", "b"), file.path(path, "codes.txt"))
  expect_error(epoch_of(folder_dls(path)$valid), "holds the value", class = "lazytorch_error_value")
})

test_that("the cache stays within the budget, and gives way to a computation", {
  dls <- folder_dls(aged_scenes(n = 40, size = c(96, 128)))
  reset_peak_memory()
  budget <- memory_stats()$current + 2^22
  with_memory_budget(budget, for (batch in dls$train) batch$x)
  expect_gt(memory_stats()$cached_images, 2^19)
  expect_lte(memory_stats()$cached_images, 2^20)
  reset_peak_memory()
  size <- (budget - memory_stats()$current - 2^18) %/% 4
  with_memory_budget(budget, sum(lt_randn(size))$item())
  expect_lte(memory_stats()$peak + memory_stats()$cached_images, budget)
})
