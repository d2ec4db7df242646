# An encoder under fastai's head for classification, with its layers in the same order.
classifier <- function(encoder, n_out) {
  dense <- function(inputs, outputs) {
    layer <- Linear(inputs, outputs, bias = FALSE)
    layer$weight <- he_normal(layer$weight$shape)
    layer
  }
  features <- 2 * encoder$channels[[5]]
  head <- Sequential(
    ConcatPool(), Flatten(), BatchNorm1d(features), Dropout(0.25), dense(features, 512), ReLU(),
    BatchNorm1d(512), Dropout(0.5), dense(512, n_out)
  )
  Module(encoder = encoder, head = head, forward = forward_classifier, name = "Classifier")
}

forward_classifier <- function(self, x) self$head(self$encoder(encoder_input(self$encoder, x)))

ConcatPool <- function() {
  Module(name = "ConcatPool", forward = function(self, x) {
    lt_cat(list(lt_adaptive_max_pool2d(x, 1), lt_adaptive_avg_pool2d(x, 1)), dim = 1)
  })
}
