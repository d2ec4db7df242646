# Training steps and prediction, for both decoders on ResNet-34 with 32 classes. The peer starts
# from the same weights and batch.

model_case <- function(decoder, size = c(200, 266)) {
  model <- Unet(resnet34(pretrained = FALSE), n_out = 32, decoder = decoder)
  for (x in parameters(model)) x$eval()
  list(
    model = model, images = lazy(lt_randn(c(8, 3, size)))$eval(),
    masks = lazy(lt_randint(0, 32, c(8, size)))$eval()
  )
}

share_case <- function(case) {
  shared(weights = parameters(case$model), batch = case[c("images", "masks")])
}

training_step <- function(case) {
  optimizer <- AdamW(parameters(case$model), lr = 1e-3)
  function() {
    optimizer$zero_grad()
    loss <- lt_cross_entropy(case$model(case$images), case$masks)
    loss$backward()
    optimizer$step()
    loss
  }
}

# The first step's loss is compared, and its gradient's norm, which ReLU makes less exact.
bench_step <- function(repeats = c(light = 7, fastai = 3)) {
  unlist(recursive = FALSE, lapply(names(repeats), function(decoder) {
    case <- model_case(decoder)
    folder <- share_case(case)
    check <- function(loss) {
      squares <- vapply(parameters(case$model), function(x) sum(x$grad$double()^2)$item(), 0)
      c(loss$item(), sqrt(sum(squares)))
    }
    agreed(tolerance = c(1e-5, 1e-3), c(
      timed(decoder, training_step(case), repeats[[decoder]], check),
      peer("step", folder, repeats[[decoder]], decoder = decoder)
    ))
  }))
}

bench_predict <- function(repeats = c(light = 11, fastai = 5)) {
  unlist(recursive = FALSE, lapply(names(repeats), function(decoder) {
    case <- model_case(decoder)
    case$model$eval()
    scores <- function() with_no_grad(case$model(case$images))$eval()
    agreed(tolerance = 1e-4, c(
      timed(decoder, scores, repeats[[decoder]], fingerprint),
      peer("predict", share_case(case), repeats[[decoder]], decoder = decoder)
    ))
  }))
}
