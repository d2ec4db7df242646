# Tells real changes between two reports of run.R from noise.
#
#   tools/run bench compare BEFORE.json AFTER.json
#
# A machine's speed drifts between reports, which the spread within one does not show. So a change
# is real if its 95% interval lies wholly beyond both 5% and the median change of the peer's rows
# in the same benchmark. The exit status is 1 if something has become slower.

read_results <- function(path) {
  report <- tryCatch(
    suppressWarnings(jsonlite::read_json(path)),
    error = function(error) NULL
  )
  if (!is.list(report) || length(report$results) == 0L) {
    stop("'", path, "' is not a report of `tools/run bench`.", call. = FALSE)
  }
  results <- report$results
  names(results) <- vapply(results, function(result) {
    paste(result[c("benchmark", "case", "side", "form")], collapse = "\r")
  }, "")
  structure(results, machine = report$machine)
}

# Of the logarithm of the ratio of the times, by Welch's method. One run gives no interval.
change_of <- function(before, after) {
  logs <- lapply(list(before, after), function(result) log(unlist(result$seconds)))
  runs <- lengths(logs)
  variances <- pmax(vapply(logs, stats::var, 0) / runs, 1e-20)
  freedom <- sum(variances)^2 / sum(variances^2 / (runs - 1))
  data.frame(
    before[c("benchmark", "case", "side", "form")],
    change = mean(logs[[2]]) - mean(logs[[1]]),
    margin = stats::qt(0.975, freedom) * sqrt(sum(variances))
  )
}

paths <- commandArgs(trailingOnly = TRUE)
if (length(paths) != 2L) stop("Give two reports: before and after.", call. = FALSE)
reports <- lapply(paths, read_results)
if (!identical(attr(reports[[1]], "machine"), attr(reports[[2]], "machine"))) {
  message("The reports come from different machines, or numbers of threads.")
}
both <- intersect(names(reports[[1]]), names(reports[[2]]))
if (length(both) == 0L) stop("The reports have no case in common.", call. = FALSE)
rows <- do.call(rbind, Map(change_of, reports[[1]][both], reports[[2]][both]))

is_ours <- rows$side == "lazytorch"
drift <- tapply(abs(rows$change[!is_ours]), rows$benchmark[!is_ours], stats::median)
ours <- rows[is_ours, ]
noise <- pmax(log(1.05), as.double(drift[match(ours$benchmark, names(drift))]), na.rm = TRUE)
real <- abs(ours$change) - ours$margin > noise
verdict <- ifelse(real, ifelse(ours$change > 0, "slower", "faster"), "noise")
verdict[is.na(real)] <- "too few runs"
print(row.names = FALSE, right = FALSE, width = 200, data.frame(
  ours[c("benchmark", "case", "form")],
  ratio = round(exp(ours$change), 2), low = round(exp(ours$change - ours$margin), 2),
  high = round(exp(ours$change + ours$margin), 2), verdict
))
quit(status = as.integer(any(verdict == "slower")))
