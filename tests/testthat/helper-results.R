# An untrained learner whose predictions vary, and those predictions worked out in plain R: for each
# image, the `target` and `predicted` ids and the log-probabilities of the classes, a row a pixel.
judged_learner <- function(env = parent.frame()) {
  withr::local_seed(1)
  codes <- c("a", "{b}", "Void", "d", "unseen")
  images <- replicate(5, random_image(6, 8), FALSE)
  masks <- replicate(5, matrix(sample(c(0:3, 255), 48, TRUE), 6), FALSE)
  masks[[2]][] <- 255
  dls <- array_dls(images, masks, codes = codes, void = 255, bs = 2, env = env)
  weight <- rbind(3 * diag(3), 1.2, -9)
  model <- Conv2d(3, 5, 1, bias = FALSE)
  model$weight <- array(weight, c(5, 3, 1, 1))
  # Breaks the ties that 8-bit pixels would make.
  model$bias <- Parameter(1:5 / 7919)
  pixels <- Map(function(image, mask) {
    scores <- sweep(matrix(image, ncol = 3) %*% t(weight), 2, 1:5 / 7919, "+")
    kept <- !mask %in% c(2, 255)
    list(
      target = mask[kept], predicted = max.col(scores, "first")[kept] - 1,
      log_prob = (scores - log(rowSums(exp(scores))))[kept, , drop = FALSE]
    )
  }, images, masks)
  list(learn = Learner(dls, model), codes = codes, pixels = pixels)
}

pooled <- function(judged, name) unlist(lapply(judged$pixels, `[[`, name))
