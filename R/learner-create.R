#' Make a learner for segmentation
#'
#' A learner holds the data, a [Unet()], the loss, the metrics and the optimizer. Like a module it
#' is changed in place, so `learn %>% fit_one_cycle(2)` needs no assignment. Its fields include
#' `$model`, which can be called on a batch, `$dls`, and `$history` from the last fit.
#'
#' A pretrained encoder starts frozen, and its images are normalised with [imagenet_stats()] unless
#' `dls` already normalises them.
#'
#' @param dls Data loaders, from [dataloaders()].
#' @param arch An encoder such as `resnet34()`. The learner trains a copy.
#' @param metrics A function of `(input, target)`, or a list of them. [masked_accuracy()] and its
#'   siblings are computed from the whole epoch's counts. Your own should give one number or a
#'   tensor with one element, and are averaged over the batches, weighted by their sizes.
#' @param decoder `"light"` or `"fastai"`. See [Unet()].
#' @param pretrained `FALSE` for random weights, or `NULL` to leave it to `arch`. `TRUE` or a path
#'   is as in [resnet34()].
#' @param loss_func A function of `(input, target)` that gives a tensor with one element.
#' @param opt_func [AdamW] or [SGD], or a function of the parameters that calls one of them. The
#'   schedule sets the rate and the momentum. `NULL` is AdamW with fastai's settings: 0.99 for the
#'   second beta, and 1e-5 for `eps`.
#' @param lr,wd The learning rate and the weight decay for fits that give none. Biases and batch
#'   norm get no weight decay.
#' @param memory A budget for fitting, validating and predicting, as in [with_memory_budget()], or
#'   `NULL` for the one in force then.
#' @param n_out One whole number: how many classes there are. By default, as many as the codes.
#' @param device `"cpu"` or `"cuda"`: where the model and its batches go. `NULL` is that of `dls`.
#' @param ... Must be empty. fastai's other arguments are not supported.
#' @return A learner.
#' @examples
#' path <- street_scenes(tempfile(), n = 10, size = c(32, 48))
#' dls <- SegmentationDataLoaders_from_label_func(
#'   path,
#'   fnames = get_image_files(file.path(path, "images")),
#'   label_func = function(x) file.path(path, "labels", paste0(x$stem, "_P.png")),
#'   codes = read_codes(file.path(path, "codes.txt")), bs = 4
#' )
#' learn <- unet_learner(dls, resnet18(pretrained = FALSE), metrics = c(masked_accuracy, mean_iou))
#' learn %>% fit_one_cycle(1, 3e-3)
#' learn %>% validate()
#' ids <- predict(learn, dls$valid$items[1])
#' dim(ids[[1]])
#' learn %>% show_results(max_n = 2)
#' @export
unet_learner <- function(dls, arch, metrics = NULL, decoder = "light", pretrained = NULL,
                         loss_func = lt_cross_entropy, opt_func = NULL, lr = 1e-3, wd = 0.01,
                         memory = NULL, n_out = length(dls$vocab), device = NULL, ...) {
  check_no_dots(...)
  check_dls(dls)
  dls <- to_device(dls, device %||% dls$device)
  metrics <- as_metrics(metrics, substitute(metrics))
  encoder <- chosen_encoder(arch, pretrained)
  if (encoder$pretrained && !is_normalized(dls)) dls <- with_normalization(dls, imagenet_stats())
  if (missing(n_out) && n_out == 0L) stop_value("{.arg dls} has no codes, so give {.arg n_out}.")
  model <- Unet(encoder, n_out, decoder)$to(dls$device)
  learn <- new_learner(dls, model, unet_groups, metrics, loss_func, opt_func, lr, wd, memory)
  if (encoder$pretrained) freeze(learn)
  learn
}

chosen_encoder <- function(arch, pretrained) {
  # Set before `arch` is evaluated, so that resnet34() fetches no weights that are not wanted.
  if (!is.null(pretrained)) rlang::local_options(lazytorch.pretrained = pretrained)
  if (is.function(arch) && !is_module(arch)) arch <- arch()
  check_encoder(arch)
  as_asked <- is.null(pretrained) || identical(pretrained, arch$pretrained)
  if (as_asked) copy_module(arch) else resnet(arch$depth, pretrained)
}

# The group of each parameter, from its name.
unet_groups <- function(names) {
  1L + grepl("^encoder\\.layer[34]", names) + 2L * !startsWith(names, "encoder.")
}

new_learner <- function(dls, model, splitter, metrics, loss_func, opt_func, lr, wd, memory) {
  learn <- rlang::env(
    emptyenv(),
    dls = dls, model = model, splitter = splitter, metrics = metrics,
    loss_func = check_function(loss_func),
    opt_func = check_function(opt_func %||% fastai_adam, "opt_func"),
    opt = NULL, lr = lr, wd = check_number(wd, min = 0), history = NULL, bf16 = FALSE,
    memory = if (!is.null(memory)) as_bytes(memory)
  )
  group_rates(lr, max(parameter_groups(learn)))
  structure(learn, class = "lazytorch_learner")
}

fastai_adam <- function(params) AdamW(params, betas = c(0.9, 0.99), eps = 1e-5)

# The model says where the learner is, since it can be moved by itself, or restored elsewhere.
follow_model <- function(learn) {
  check_dls(learn$dls)
  tensors <- module_tensors(learn$model)
  device <- if (length(tensors) > 0L) tensors[[1]]$device else learn$dls$device
  if (learn$dls$device != device) learn$dls <- to_device(learn$dls, device)
  if (is_module(learn$loss_func)) to_device(learn$loss_func, device)
  learn
}

# Runs `code` within the learner's budget. A default one is fixed first, so that runs repeat.
with_learner_budget <- function(learn, code) {
  device <- follow_model(learn)$dls$device
  with_memory_budget(learn$memory %||% native_memory_budget(device), code)
}

parameter_groups <- function(learn) learn$splitter(names(parameters(learn$model)))

check_learner <- function(x, arg = rlang::caller_arg(x)) {
  check_class(x, "lazytorch_learner", "a learner", arg)
}

batch_norm_parameters <- function(module) {
  if (startsWith(environment(module)$name, "BatchNorm")) {
    return(parameters(module))
  }
  unlist(lapply(submodules(module), batch_norm_parameters))
}

set_frozen <- function(learn, frozen) {
  params <- parameters(learn$model)
  frozen <- frozen & !addresses(params) %in% addresses(batch_norm_parameters(learn$model))
  Map(native_set_requires_grad, params, !frozen)
  learn$opt <- NULL
  invisible(learn)
}

#' Train the decoder alone, or everything
#'
#' `freeze()` stops training the encoder, apart from its batch norm, and `unfreeze()` trains it
#' again. As in fastai, both clear the optimizer's state.
#'
#' @param learn A learner.
#' @return `learn`, invisibly.
#' @inherit unet_learner examples
#' @export
freeze <- function(learn) {
  groups <- parameter_groups(check_learner(learn))
  set_frozen(learn, groups < max(groups))
}

#' @rdname freeze
#' @export
unfreeze <- function(learn) set_frozen(check_learner(learn), FALSE)

#' @export
print.lazytorch_learner <- function(x, ...) {
  writeLines(c(
    paste0("<Learner> ", environment(x$model)$name, ": ", parameter_summary(x$model)),
    paste0("Device: ", follow_model(x)$dls$device, if (x$bf16) ", in mixed precision"),
    paste("Metrics:", if (length(x$metrics) > 0L) toString(names(x$metrics)) else "none")
  ))
  print(x$dls)
  invisible(x)
}
