# A shell's background jobs, and all that they start, ignore Ctrl-C.
skip_if_interrupts_are_ignored <- function() {
  skip_if_not_installed("callr")
  skip_if_not(file.exists("/proc/self/status"))
  mask <- callr::r(function() grep("^SigIgn", readLines("/proc/self/status"), value = TRUE))
  skip_if(bitwAnd(strtoi(substring(mask, nchar(mask)), 16L), 2L) != 0L, "SIGINT is ignored")
}
