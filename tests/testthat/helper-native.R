# Builds the C++ files in the folder `name` against the LibTorch that the package has loaded, and
# loads them. `core` is a folder of the package's sources, and `files` are those to add from it.
build_native <- function(name, core = NULL, files = character()) {
  skip_if_not(file.exists("/proc/self/maps"), "finding the loaded LibTorch needs /proc")
  mapped <- grep("libtorch_cpu", readLines("/proc/self/maps"), value = TRUE)[[1]]
  lib <- dirname(sub("^[^/]*", "", mapped))
  include <- file.path(dirname(lib), "include")
  skip_if_not(dir.exists(file.path(include, "ATen")), "LibTorch's headers are not beside it")
  folder <- tempfile(name)
  dir.create(folder)
  file.copy(c(dir(test_path(name), full.names = TRUE), file.path(core, files)), folder)
  writeLines(c(
    "CXX_STD = CXX20",
    paste(
      "PKG_CPPFLAGS = -isystem", shQuote(include),
      "-isystem", shQuote(file.path(include, "torch/csrc/api/include")),
      if (!is.null(core)) paste0("-I", shQuote(normalizePath(core)))
    ),
    paste("PKG_LIBS =", shQuote(paste0("-L", lib)), "-ltorch_cpu -lc10"),
    paste("PKG_LIBS +=", shQuote(paste0("-Wl,-rpath,", lib))),
    "%.o: override CXXFLAGS = -O0",
    "grid.o memory.o: override CXXFLAGS = -O1",
    if (nzchar(Sys.which("ccache"))) "%.o: override CXX = ccache $(CXX20) $(CXX20STD)"
  ), file.path(folder, "Makevars"))
  library <- paste0(name, .Platform$dynlib.ext)
  log <- withr::with_dir(folder, system2(
    file.path(R.home("bin"), "R"), c("CMD SHLIB -o", library, dir(pattern = "[.]cpp$")), TRUE, TRUE,
    env = c("R_TESTS=", "MAKEFLAGS=-j2")
  ))
  if (!is.null(attr(log, "status"))) stop(paste(log, collapse = "\n"))
  dyn.load(file.path(folder, library))
}
