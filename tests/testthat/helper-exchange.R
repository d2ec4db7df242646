# As Net in tools/fixtures/weights.py. One layer has two names.
exchanged_model <- function() {
  tied <- Linear(2, 2)
  Module(
    stem = Sequential(Conv2d(3, 4, c(3, 2)), BatchNorm2d(4), ReLU()),
    ups = list(ConvTranspose2d(4, 2, 2), GroupNorm(1, 2)),
    second = tied, first = tied,
    forward = function(self, x) {
      x <- self$ups[[2]](self$ups[[1]](self$stem(x)))$mean(c(2, 3))
      self$second(self$first(x)$tanh())
    }
  )
}
