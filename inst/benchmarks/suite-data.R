# The loader, and saving and loading weights.

# Augmentation is random on both sides, so only the count of images is compared.
bench_loader <- function(repeats = 3) {
  path <- camvid_folder()
  if (is.null(path)) {
    return(list())
  }
  dls <- street_loaders(path)
  epoch <- function() sum(vapply(dls$train, function(batch) batch$x$shape[[1]], 0))
  uncached <- function() rlang::with_options(epoch(), lazytorch.cache_images = FALSE)
  agreed(tolerance = 0, c(
    timed("an epoch", epoch, repeats, form = "later epochs"),
    timed("an epoch", uncached, repeats, form = "decoding every file"),
    peer("loader", shared(), repeats, path = path)
  ))
}

bench_serialization <- function(repeats = 7) {
  weights <- lapply(parameters(resnet34(pretrained = FALSE)), function(x) x$detach()$eval())
  file <- tempfile()
  on.exit(unlink(file))
  total <- function(tensors) sum(vapply(tensors, function(x) sum(abs(x$double()))$item(), 0))
  read <- function() lapply(readRDS(file), function(x) x$eval())
  write <- function() saveRDS(weights, file, compress = FALSE)
  agreed(tolerance = 1e-9, c(
    timed("save", write, repeats, function(nothing) total(read()), "saveRDS"),
    timed("load", read, repeats, total, "readRDS"),
    peer("serialization", shared(weights = weights), repeats)
  ))
}
