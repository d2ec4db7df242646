# fastai's DynamicUnet, with its parameters in the same order and initialised the same way.

fastai_conv <- function(inputs, outputs) {
  conv <- Conv2d(inputs, outputs, 3, padding = 1)
  conv$weight <- he_normal(conv$weight$shape)
  conv$bias <- 0
  conv
}

fastai_norm <- function(channels) {
  norm <- BatchNorm2d(channels)
  norm$bias <- 1e-3
  norm
}

# Doubles the size. The four pixels that each one becomes start with the same weights (ICNR), so
# that there is no checkerboard to unlearn.
fastai_upsample <- function(inputs, outputs, slope) {
  conv <- Conv2d(inputs, 4 * outputs, 1)
  shared <- he_normal(c(outputs, 1, inputs))
  conv$weight <- shared$expand(outputs, 4, inputs)$reshape(conv$weight$shape)
  conv$bias <- 0
  Sequential(conv, activation_layer(slope), PixelShuffle(2))
}

fastai_block <- function(inputs, skip_channels, outputs, slope) {
  Module(
    upsample = fastai_upsample(inputs, inputs %/% 2, slope),
    bn = fastai_norm(skip_channels),
    conv1 = fastai_conv(inputs %/% 2 + skip_channels, outputs),
    conv2 = fastai_conv(outputs, outputs),
    negative_slope = slope, name = "UnetBlock",
    forward = function(self, x, skip) {
      x <- resized_like(self$upsample(x), skip, "nearest")
      x <- activated(lt_cat(list(x, self$bn(skip)), dim = 1), self$negative_slope)
      activated(self$conv2(activated(self$conv1(x), self$negative_slope)), self$negative_slope)
    }
  )
}

fastai_decoder <- function(channels, n_in, n_out, slope) {
  deepest <- channels[[5]]
  widths <- Reduce(
    function(width, skip) width %/% 2 + skip,
    channels[4:1],
    deepest,
    accumulate = TRUE
  )
  widths[[5]] <- widths[[5]] %/% 2
  last <- widths[[5]] + n_in
  head <- Conv2d(last, n_out, 1)
  head$bias <- 0.01 * lt_randn(n_out)
  Module(
    middle = Sequential(
      fastai_norm(deepest), activation_layer(slope),
      fastai_conv(deepest, 2 * deepest), activation_layer(slope),
      fastai_conv(2 * deepest, deepest), activation_layer(slope)
    ),
    blocks = lapply(1:4, function(i) {
      fastai_block(widths[[i]], channels[[5 - i]], widths[[i + 1]], slope)
    }),
    upsample = fastai_upsample(widths[[5]], widths[[5]], slope),
    residual = Sequential(
      fastai_conv(last, last), activation_layer(slope), fastai_conv(last, last)
    ),
    head = head,
    negative_slope = slope, name = "FastaiDecoder",
    forward = function(self, features, images) {
      x <- self$middle(features[[5]])
      for (i in 1:4) x <- self$blocks[[i]](x, features[[5 - i]])
      x <- lt_cat(list(resized_like(self$upsample(x), images, "nearest"), images), dim = 1)
      self$head(activated(self$residual(x) + x, self$negative_slope))
    }
  )
}
