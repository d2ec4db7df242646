skip_if_not_installed("callr")
skip_if_not(Sys.info()[["sysname"]] == "Linux")

run_r <- function(dir, ...) {
  result <- callr::rcmd(..., wd = dir)
  if (result$status != 0L) stop(result$stdout, result$stderr)
}

# A package that loads as torch for R does: it opens its native library globally, with every symbol
# bound at once. The options `library` and `version` say which.
torch_library <- withr::local_tempdir()
local({
  source <- file.path(withr::local_tempdir(), "torch")
  dir.create(file.path(source, "R"), recursive = TRUE)
  writeLines(c("Package: torch", "Version: 0.0.0"), file.path(source, "DESCRIPTION"))
  file.create(file.path(source, "NAMESPACE"))
  writeLines(con = file.path(source, "R", "load.R"), deparse(quote(
    .onLoad <- function(...) {
      assign("torch_version", getOption("version"), topenv())
      dyn.load(getOption("library"), local = FALSE, now = TRUE)
      if (is.loaded("lantern_start")) .C(getNativeSymbolInfo("lantern_start"))
    }
  )))
  run_r(source, "INSTALL", c("--no-test-load", "--no-byte-compile", "-l", torch_library, "."))
})

# Loads both in a new process and computes. Gives the conditions, and what `then` gives.
load_both <- function(order, library, version, then = function() NULL) {
  environment(then) <- globalenv()
  callr::r(function(order, library, version, then) {
    options(library = library, version = version)
    said <- character()
    note <- function(condition) said <<- c(said, conditionMessage(condition))
    total <- tryCatch(error = note, withCallingHandlers(warning = note, {
      lapply(order, loadNamespace)
      as.double(sum(lazytorch::lt_ones(c(200, 200))$matmul(lazytorch::lt_ones(200))))
    }))
    list(said = said, total = total, then = then())
  }, list(order, library, version, then), c(torch_library, .libPaths()), timeout = 120)
}

test_that("another LibTorch is an error if it came first, and a warning if it comes later", {
  dir <- withr::local_tempdir()
  file.copy(test_path("other-torch", "libtorch.cpp"), dir)
  writeLines("PKG_LIBS = -Wl,-soname,libtorch_cpu.so", file.path(dir, "Makevars"))
  run_r(dir, "SHLIB", c("-o", "libtorch_cpu.so", "libtorch.cpp"))
  other <- file.path(dir, "libtorch_cpu.so")
  again <- function() tryCatch(loadNamespace("lazytorch"), error = conditionMessage)
  first <- load_both(c("torch", "lazytorch"), other, "1.13.1", again)
  expect_match(c(first$said, first$then), "the package torch has loaded LibTorch 1.13.1")
  later <- load_both(c("lazytorch", "torch"), other, "1.13.1")
  expect_match(later$said, "torch can't have 1.13.1")
  expect_identical(later$total, 4e4)
})

test_that("with the same LibTorch, our allocator stays, whichever loads first", {
  lantern <- build_native("lantern")[["path"]]
  version <- paste(native_libtorch_version(), collapse = ".")
  for (order in list(c("torch", "lazytorch"), c("lazytorch", "torch"))) {
    both <- load_both(order, lantern, version, function() .C("lantern_allocations", 0L)[[1]])
    expect_identical(both, list(said = character(), total = 4e4, then = 0L))
  }
})

test_that("a forked child that loads the package itself uses one thread", {
  threads <- callr::r(timeout = 120, env = c(OMP_NUM_THREADS = "2"), function() {
    unlist(parallel::mclapply(1:2, function(i) lazytorch::lt_get_num_threads(), mc.cores = 2))
  })
  expect_identical(threads, c(1L, 1L))
})
