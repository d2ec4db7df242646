# An untrained learner whose scores depend on 5 x 5 pixels.
filter_learner <- function(image = random_image(24, 32), ..., kernel = 5) {
  mask <- matrix(0, nrow(image), ncol(image))
  dls <- memory_dls(list(image), list(mask), codes = c("Land", "Water", "Road"), ...)
  Learner(dls, Conv2d(dls$channels, 3, kernel, padding = kernel %/% 2, bias = FALSE))
}
