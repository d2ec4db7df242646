# Eager LibTorch, through eager/eager.cpp, built against the copy that the package has loaded.

eager_state <- new.env()

load_eager <- function() {
  skip_if_not(file.exists("/proc/self/maps"), "finding the loaded LibTorch needs /proc")
  if (!is.null(eager_state$dll)) {
    return(invisible())
  }
  mapped <- grep("libtorch_cpu", readLines("/proc/self/maps"), value = TRUE)[[1]]
  lib <- dirname(sub("^[^/]*", "", mapped))
  include <- file.path(dirname(lib), "include")
  skip_if_not(dir.exists(file.path(include, "ATen")), "LibTorch's headers are not beside it")
  folder <- tempfile("eager")
  dir.create(folder)
  file.copy(test_path("eager", "eager.cpp"), folder)
  writeLines(c(
    "CXX_STD = CXX20",
    paste("PKG_CPPFLAGS = -isystem", shQuote(include)),
    paste("PKG_LIBS =", shQuote(paste0("-L", lib)), "-ltorch_cpu -lc10"),
    "eager.o: CXXFLAGS = -O0"
  ), file.path(folder, "Makevars"))
  log <- withr::with_dir(folder, {
    system2(file.path(R.home("bin"), "R"), "CMD SHLIB eager.cpp", TRUE, TRUE, env = "R_TESTS=")
  })
  if (!is.null(attr(log, "status"))) stop(paste(log, collapse = "\n"))
  eager_state$dll <- dyn.load(file.path(folder, paste0("eager", .Platform$dynlib.ext)))
}

eager_native <- function(name, ...) .Call(paste0("eager_", name), ..., PACKAGE = "eager")

# `.name` is an ATen operation, with its overload after a dot. Arguments go by position.
aten <- function(.name, ...) {
  parts <- c(strsplit(.name, ".", fixed = TRUE)[[1]], "")
  eager_native("call", paste0("aten::", parts[[1]]), parts[[2]], list(...))
}
