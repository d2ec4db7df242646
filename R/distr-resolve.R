# A distribution as its family's functions see it, for the length of one call: its parameters are
# tensors of one type, each field is built once, and nothing is checked. Nothing outlives the call,
# so a distribution follows its parameters and the grad mode, and can be used in many steps.

# The type that results have, or NULL if no tensor decides it.
common_dtype <- function(tensors) {
  found <- NULL
  for (x in tensors) {
    if (native_dtype(x) == "float64") {
      return("float64")
    }
    if (is_floating(x)) found <- "float32"
  }
  found
}

common_device <- function(tensors) {
  c(setdiff(vapply(tensors, native_device, ""), "cpu"), "cpu")[[1]]
}

as_real <- function(x, dtype) {
  if (!is_tensor(x)) {
    loose_tensor(x, dtype)
  } else if (native_dtype(x) != dtype) {
    op("cast", list(x), dtype = dtype)
  } else if (length(class(x)) > 1L) {
    native_alias(x)
  } else {
    x
  }
}

# `dtype` is that of the results. With `tensors`, a part of a distribution draws on its device.
resolved <- function(d, dtype = common_dtype(d[["tensors"]]) %||% "float64",
                     tensors = d[["tensors"]]) {
  family <- family_of(d)
  fields <- list(
    .d = d, .family = family, .result = dtype, .tensors = tensors,
    dtype = if (family$float64) "float64" else dtype
  )
  `class<-`(list2env(fields, parent = emptyenv()), "lazytorch_resolved")
}

#' @export
`$.lazytorch_resolved` <- function(x, name) field_of(x, name)

field_of <- function(self, name) {
  .subset2(self, name) %||% assign(name, built_field(self, name), self)
}

invoke_with <- function(self, f, ...) {
  extra <- list(...)
  wanted <- names(formals(f))
  do.call(f, lapply(wanted, function(name) extra[[name]] %||% field_of(self, name)))
}

resolved_arguments <- function(self) {
  given <- self[[".d"]][["arguments"]]
  rules <- self[[".family"]]$parameters
  for (name in names(given)) {
    if (is_distribution(given[[name]])) {
      given[[name]] <- resolved(given[[name]], self[["dtype"]], self[[".tensors"]])
    } else if (!inherits(rules[[name]], "lazytorch_setting")) {
      given[[name]] <- as_real(given[[name]], self[["dtype"]])
    }
  }
  given
}

built_field <- function(self, name) {
  d <- self[[".d"]]
  family <- self[[".family"]]
  if (name %in% names(family$derived)) {
    return(invoke_with(self, family$derived[[name]]))
  }
  if (name %in% names(family$parameters)) {
    return(field_of(self, "given")[[name]])
  }
  switch(name,
    self = self,
    given = resolved_arguments(self),
    family = family$name,
    device = common_device(self[[".tensors"]]),
    batch_shape = known_batch(d),
    event_shape = d[["event_shape"]],
    support = if (is.function(family$support)) {
      check_constraint(invoke_with(self, family$support), "support()")
    } else {
      family$support
    },
    has_rsample = has_rsample(self),
    mean = ,
    variance = ,
    mode = over_batch(self, invoke_with(self, declared(self, name)), d[["event_shape"]]),
    stddev = lt_sqrt(self$variance),
    entropy = function() over_batch(self, invoke_with(self, declared(self, name))),
    log_prob = function(value) log_prob_of(self, as_real(value, self[["dtype"]])),
    cdf = function(value) cdf_of(self, as_real(value, self[["dtype"]])),
    icdf = function(value) icdf_of(self, as_real(value, self[["dtype"]])),
    stop_value("{.fn distr_{family$name}} has no field or method {.field {name}}.")
  )
}

declared <- function(self, method) {
  family <- self[[".family"]]
  family[[method]] %||% stop_value("{.fn distr_{family$name}} does not define {.field {method}}.")
}

# What a family's function gave, in the result's type, and broadcast to the batch and `event`.
over_batch <- function(self, x, event = integer()) {
  d <- self[[".d"]]
  if (!is_tensor(x)) {
    x <- as_real(check_numeric(x, "a family's result"), self[[".result"]])
    x <- lt_to(x, device = self$device)
  } else if (is_floating(x)) {
    x <- as_real(x, self[[".result"]])
  }
  shape <- symbolic_shape(x)
  if (identical(broadcast_shapes(shape, c(d[["batch_shape"]], event)), shape)) {
    return(x)
  }
  broadcast_to(x, c(known_batch(d), event))
}
