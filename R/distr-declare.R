#' Declare a family of distributions
#'
#' `distr_family()` makes a function like [distr_normal()], whose distributions have the same
#' [methods][distributions] and [checks][set_default_validate_args]. All of lazytorch's families are
#' declared with it.
#'
#' The functions of a family ask for what they need by the names of their arguments:
#'
#' | Name | What it is given |
#' |---|---|
#' | A parameter, or one of `derived` | A tensor. All have one type, and are not yet broadcast. |
#' | `value`, `p` | The argument of `log_prob` or `cdf`, and that of `icdf`. |
#' | `shape` | In `sample` and `rsample`, the shape to draw, without the event's axes. |
#' | `dtype`, `device` | Those of the parameters, for drawing with. |
#' | `given` | A list of the parameters that the caller gave. |
#' | `self` | The distribution, with all of these as fields. |
#'
#' Each gives a tensor or a number, which is broadcast to the batch. On an interval, `cdf` and
#' `icdf` are never called at or beyond the ends. With no `sample` or `rsample`, draws go through
#' `icdf`.
#'
#' @param name One string, such as `"rayleigh"`, for messages and [register_kl()].
#' @param parameters A named list with a [constraint][distr-constraints] for each parameter, or a
#'   function of other parameters that gives one.
#' @param support A constraint on values, or a function that gives one.
#' @param log_prob,cdf,icdf,mean,variance,mode,entropy Functions. Only `log_prob` is required.
#' @param sample,rsample A function that draws: `rsample` if gradients flow through the draw.
#' @param enumerate_support A function that gives all the values there are, along the first axis.
#' @param event_shape,batch_shape Functions that give whole numbers. By default an event is one
#'   number, and the batch is what the parameters broadcast to, less the axes of their constraints.
#' @param defaults A named list of defaults. Of the parameters whose default is `NULL`, the caller
#'   must give exactly one.
#' @param derived A named list of functions, for values that the others share. One that has a
#'   parameter's name takes its place, and reads what the caller gave from `given`.
#' @param float64 `TRUE` to compute in float64 whatever the type of the result.
#' @param like A family to take all else from, such as `distr_gamma`.
#' @return A function of the parameters and `validate_args`, which makes a distribution.
#' @examples
#' distr_rayleigh <- distr_family(
#'   "rayleigh",
#'   parameters = list(scale = constraint_positive()),
#'   support = constraint_nonnegative(),
#'   log_prob = function(value, scale) log(value / scale^2) - (value / scale)^2 / 2,
#'   cdf = function(value, scale) -expm1(-(value / scale)^2 / 2),
#'   icdf = function(p, scale) scale * sqrt(-2 * log1p(-p)),
#'   mean = function(scale) scale * sqrt(pi / 2)
#' )
#' wind <- distr_rayleigh(c(2, 5))
#' wind$rsample(3)
#' try(wind$log_prob(-1))
#' @export
distr_family <- function(name, parameters, support, log_prob, cdf = NULL, icdf = NULL,
                         sample = NULL, rsample = NULL, mean = NULL, variance = NULL, mode = NULL,
                         entropy = NULL, enumerate_support = NULL, event_shape = NULL,
                         batch_shape = NULL, defaults = list(), derived = list(), float64 = FALSE,
                         like = NULL) {
  check_string(name)
  stated <- mget(setdiff(names(match.call())[-1], "like"), environment())
  family <- if (!is.null(like)) declaration_of(like) else list(defaults = list(), float64 = FALSE)
  family[names(stated)] <- stated
  family$builtin <- identical(parent.frame(), environment(distr_family))
  check_declaration(family)
  family_constructor(family)
}

family_functions <- c(
  "log_prob", "cdf", "icdf", "sample", "rsample", "mean", "variance", "mode", "entropy",
  "enumerate_support", "event_shape", "batch_shape"
)

declaration_of <- function(constructor) {
  family <- if (rlang::is_closure(constructor)) environment(constructor)$family
  if (!is.list(family)) stop_argument(constructor, "like", "a family, such as `distr_gamma`")
  family
}

# A saved distribution of our own holds its family's name alone, so that it outlives the code.
family_of <- function(d) d[["family"]] %||% environment(get(paste0("distr_", d[["name"]])))$family

check_declaration <- function(family) {
  if (!family$builtin && exists(paste0("distr_", family$name), topenv(), inherits = FALSE)) {
    stop_value("lazytorch has a {.code distr_{family$name}} already. Choose another {.arg name}.")
  }
  for (arg in c("parameters", "defaults", "derived")) {
    x <- family[[arg]] %||% if (arg != "parameters") list()
    if (!rlang::is_bare_list(x) || !rlang::is_dictionaryish(x)) {
      stop_argument(x, arg, "a list with distinct names")
    }
  }
  for (rule in c(family$parameters, list(family$support))) {
    if (!is.function(rule) && !inherits(rule, c("lazytorch_constraint", "lazytorch_setting"))) {
      stop_value("{.arg parameters} and {.arg support} take constraints, not {describe(rule)}.")
    }
  }
  check_flag(family$float64, "float64")
  check_function(family$log_prob, "log_prob")
  check_declared_names(family)
}

check_declared_names <- function(family) {
  own <- c(names(family$parameters), names(family$derived))
  shared <- c("self", "given", "dtype", "device", "support", "event_shape", "batch_shape")
  taken <- intersect(own, c(shared, family_functions, "value", "p", "shape", "validate_args"))
  if (length(taken) > 0L) stop_value("A parameter cannot be called {.arg {taken[[1]]}}.")
  stray <- setdiff(names(family$defaults), names(family$parameters))
  if (length(stray) > 0L) {
    stop_value("{.arg defaults} has {.arg {stray[[1]]}}, but no parameter is called that.")
  }

  extra <- c(log_prob = "value", cdf = "value", icdf = "p", sample = "shape", rsample = "shape")
  rules <- Filter(is.function, c(family$parameters, list(support = family$support)))
  functions <- c(family[intersect(family_functions, names(family))], family$derived, rules)
  for (i in which(!vapply(functions, is.null, NA))) {
    arg <- names(functions)[[i]]
    wanted <- names(formals(check_function(functions[[i]], arg)))
    unknown <- setdiff(wanted, c(own, shared, extra[arg]))
    if (length(unknown) > 0L) {
      stop_value("{.arg {arg}} asks for {.arg {unknown[[1]]}}, which the family does not have.")
    }
  }
}

# A parameter that is not a tensor. `check(x, arg)` gives it in the form to keep, and `tests`, if
# there are any, are those of a constraint.
family_setting <- function(check, tests = NULL) {
  structure(list(check = check, tests = tests), class = "lazytorch_setting")
}

whole_setting <- function(min) family_setting(function(x, arg) check_whole(x, min, arg = arg))

family_constructor <- function(family) {
  arguments <- lapply(family$parameters, function(rule) rlang::missing_arg())
  arguments[names(family$defaults)] <- family$defaults
  family$alternatives <- names(Filter(is.null, family$defaults))
  rlang::new_function(
    c(arguments, list(validate_args = NULL)),
    quote(new_distribution(environment(), sys.call())),
    rlang::env(environment(distr_family), family = family)
  )
}

# The arguments in a constructor's frame, less the alternatives that were not taken.
constructor_arguments <- function(family, frame) {
  arguments <- list()
  for (arg in names(family$parameters)) {
    if (!arg %in% names(family$defaults) && eval(call("missing", arg), frame)) {
      stop_value("{.fn distr_{family$name}} needs {.arg {arg}}.")
    }
    x <- get(arg, frame)
    if (is.null(x) && arg %in% family$alternatives) next
    check <- if (!is.function(family$parameters[[arg]])) family$parameters[[arg]]$check
    arguments[[arg]] <- (check %||% check_numeric)(x, arg)
  }
  choices <- family$alternatives
  if (length(choices) > 0L && sum(choices %in% names(arguments)) != 1L) {
    stop_value("{.fn distr_{family$name}} needs exactly one of {.arg {choices}}.")
  }
  arguments
}

check_numeric <- function(x, arg = rlang::caller_arg(x)) {
  if (!is_tensor(x) && !is.numeric(x) && !is.logical(x)) {
    stop_argument(x, arg, "a tensor or numbers")
  }
  x
}

# The tensors that `x` is, or is made of.
tensors_within <- function(x) {
  if (is_tensor(x)) {
    list(x)
  } else if (is_distribution(x)) {
    x[["tensors"]]
  } else if (is_distr_transform(x)) {
    tensors_within(transform_parts(x)$settings)
  } else if (is.list(x)) {
    do.call(c, unname(lapply(x, tensors_within)))
  }
}

new_distribution <- function(frame, call) {
  family <- parent.env(frame)$family
  arguments <- constructor_arguments(family, frame)
  parts <- Filter(is_distribution, arguments)
  # What is made of other distributions follows them.
  inherited <- if (length(parts) > 0L) all(vapply(parts, `[[`, NA, "validate_args"))
  validate <- frame$validate_args %||% inherited %||% default_validate_args()
  d <- list(
    name = family$name, family = if (!family$builtin) family, arguments = arguments, parts = parts,
    tensors = as.list(tensors_within(arguments)), state = new.env(parent = emptyenv()),
    validate_args = check_flag(validate, "validate_args")
  )
  self <- resolved(d)
  d$batch_shape <- parameters_batch(family$name, field_of(self, "given"), family$parameters)
  d$event_shape <- integer()
  for (shape in c("event_shape", "batch_shape")) {
    if (!is.null(family[[shape]])) d[[shape]] <- as.integer(invoke_with(self, family[[shape]]))
    assign(".d", d, self)
  }
  class(d) <- c(paste0("distr_", family$name), "lazytorch_distribution")
  parameter_verdicts(d, call, self)
  d
}
