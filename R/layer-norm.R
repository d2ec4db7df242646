norm_module <- function(name, shape, affine, eps, forward, ...) {
  Module(
    weight = if (check_flag(affine)) lt_ones(shape, requires_grad = TRUE),
    bias = if (affine) lt_zeros(shape, requires_grad = TRUE),
    ...,
    eps = check_number(eps, min = 0), forward = forward, name = name
  )
}

check_rank <- function(x, ranks, self) {
  if (!lt_dim(x) %in% ranks) {
    stop_shape("{environment(self)$name} takes {.or {ranks}} axes, not {format(as_tensor(x))}.")
  }
  x
}

batch_norm_layer <- function(axes) {
  ranks <- if (axes == 1L) 2:3 else axes + 2L
  forward <- function(self, x) {
    lt_batch_norm(
      check_rank(x, ranks, self), self$running_mean, self$running_var, self$weight, self$bias,
      self$training, self$momentum, self$eps
    )
  }
  function(num_features, eps = 1e-5, momentum = 0.1, affine = TRUE) {
    n <- check_whole(num_features, min = 1)
    norm_module(
      paste0("BatchNorm", axes, "d"), n, affine, eps, forward,
      running_mean = lt_zeros(n), running_var = lt_ones(n), num_features = n,
      momentum = check_number(momentum, 0, 1)
    )
  }
}

instance_norm_layer <- function(axes) {
  force(axes)
  forward <- function(self, x) {
    lt_instance_norm(check_rank(x, axes + 2L, self), self$weight, self$bias, self$eps)
  }
  function(num_features, eps = 1e-5, affine = FALSE) {
    n <- check_whole(num_features, min = 1)
    norm_module(paste0("InstanceNorm", axes, "d"), n, affine, eps, forward, num_features = n)
  }
}

#' Normalisation layers
#'
#' These have PyTorch's meaning. In training mode, batch norm uses the batch's statistics and
#' updates `$running_mean` and `$running_var`; after `$eval()` it uses those.
#'
#' @param num_features,num_channels One whole number: the number of channels.
#' @inheritParams lt_batch_norm
#' @param affine `TRUE` to scale and shift by a trained `$weight` and `$bias`.
#' @return A [module][Module()].
#' @examples
#' norm <- BatchNorm2d(3)
#' y <- norm(lt_randn(c(4, 3, 8, 8)) + 5)
#' norm$running_mean
#' @export
BatchNorm2d <- batch_norm_layer(2L)

#' @rdname BatchNorm2d
#' @export
BatchNorm1d <- batch_norm_layer(1L)

#' @rdname BatchNorm2d
#' @export
BatchNorm3d <- batch_norm_layer(3L)

#' @rdname BatchNorm2d
#' @export
InstanceNorm1d <- instance_norm_layer(1L)

#' @rdname BatchNorm2d
#' @export
InstanceNorm2d <- instance_norm_layer(2L)

#' @rdname BatchNorm2d
#' @export
InstanceNorm3d <- instance_norm_layer(3L)

#' @rdname BatchNorm2d
#' @export
GroupNorm <- function(num_groups, num_channels, eps = 1e-5, affine = TRUE) {
  forward <- function(self, x) lt_group_norm(x, self$num_groups, self$weight, self$bias, self$eps)
  norm_module(
    "GroupNorm", check_whole(num_channels, min = 1), affine, eps, forward,
    num_groups = check_whole(num_groups, min = 1)
  )
}

#' @rdname BatchNorm2d
#' @export
LayerNorm <- function(normalized_shape, eps = 1e-5, affine = TRUE) {
  shape <- check_wholes(normalized_shape, min = 1)
  forward <- function(self, x) {
    lt_layer_norm(x, self$normalized_shape, self$weight, self$bias, self$eps)
  }
  norm_module("LayerNorm", shape, affine, eps, forward, normalized_shape = shape)
}
