#' @keywords internal
#' @useDynLib lazytorch, .registration = TRUE
#' @importFrom Rcpp evalCpp
#' @importFrom rlang %||%
"_PACKAGE"

#' @importFrom magrittr %>%
#' @export
magrittr::`%>%`
