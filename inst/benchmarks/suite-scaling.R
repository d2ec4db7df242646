# Time and memory at ten times the images, and at ten times the pixels. There is no peer. Each
# value is the most MiB that tensors took beyond those held at the start.

with_peak <- function(case, form, work, repeats) {
  work()
  reset_peak_memory()
  before <- memory_stats()$current
  result <- timed(case, work, repeats, function(anything) NA, form)
  result[[1]]$value <- (memory_stats()$peak - before) / 2^20
  message(sprintf("%s, %s: %.0f MiB", case, form, result[[1]]$value))
  result
}

bench_scaling <- function(repeats = 2) {
  images <- lapply(c(40, 400), function(n) {
    dls <- street_loaders(street_scenes(n = n), size = c(64, 96))
    learn <- unet_learner(dls, resnet18(pretrained = FALSE), metrics = mean_iou)
    epoch <- function() utils::capture.output(suppressMessages(fit_one_cycle(learn, 1)))
    with_peak("an epoch", paste(n, "images"), epoch, repeats)
  })
  pixels <- lapply(list(c(128, 160), c(400, 512)), function(size) {
    case <- model_case("light", size)
    step <- training_step(case)
    # So that the gradients are not among what is held at the start.
    work <- function() {
      step()
      case$model$zero_grad()
    }
    with_peak("a step", paste(size, collapse = "x"), work, repeats)
  })
  unlist(c(images, pixels), recursive = FALSE)
}
