# Real MPI jobs on this machine. Their scripts are in ranks/.

mpirun_settings <- c(
  OMPI_ALLOW_RUN_AS_ROOT = "1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM = "1", OMPI_MCA_pml = "ob1",
  OMPI_MCA_btl = "self,sm", OMPI_MCA_btl_tcp_if_include = "lo", OMPI_MCA_osc = "sm",
  OMPI_MCA_coll = "^ucc,hcoll", OMP_NUM_THREADS = "1", R_TESTS = "", R_ENABLE_JIT = "0"
)

# mpirun listens on every interface, and will not keep to loopback unless there is no other. So it
# gets a network of its own.
on_loopback <- c("unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")

skip_without_mpi <- function() {
  skip_on_cran()
  skip_if_not_installed("callr")
  skip_if(!nzchar(mpi_library()) || !nzchar(Sys.which("mpirun")), "there is no MPI")
  version <- system2("mpirun", "--version", stdout = TRUE)
  skip_if_not(any(grepl("Open MPI", version)), "the settings are those of Open MPI")
  status <- suppressWarnings(system2("env", shQuote(c(on_loopback, "true")), stderr = FALSE))
  skip_if(status != 0L, "keeping mpirun on loopback needs `unshare -rn` and `ip`")
}

# Runs ranks/<script>.R on `n` ranks, or with no launcher if `n` is NULL. The script sees the named
# arguments, the package's internals and the tests' helpers. Gives the job's `status` and `output`,
# and the `values` with which each rank's script ended.
run_ranks <- function(n, script, ..., env = character()) {
  folder <- withr::local_tempdir()
  saveRDS(list(...), file.path(folder, "arguments.rds"))
  command <- c(
    if (!is.null(n)) c(on_loopback, "mpirun", "-n", n, "--host", paste0("localhost:", n)),
    if (!is.null(n)) c("--oversubscribe", "--bind-to", "none"),
    file.path(R.home("bin"), "Rscript"), test_path("ranks", "start.R"), test_path(), script, folder
  )
  libraries <- paste(.libPaths(), collapse = .Platform$path.sep)
  settings <- replace(mpirun_settings, names(env), env)
  log <- file.path(folder, "log")
  job <- callr::run(
    command[[1]], command[-1],
    env = c("current", settings, R_LIBS = libraries, TMPDIR = folder),
    stdout = log, stderr = "2>&1", error_on_status = FALSE, timeout = 180, cleanup_tree = TRUE
  )
  list(
    status = job$status, timed_out = job$timeout,
    output = paste(readLines(log, warn = FALSE, skipNul = TRUE), collapse = "\n"),
    values = lapply(dir(folder, "^rank-", full.names = TRUE), readRDS)
  )
}

ranks_values <- function(n, ...) {
  job <- run_ranks(n, ...)
  if (job$status != 0L || length(job$values) != (n %||% 1L)) stop(job$output, call. = FALSE)
  structure(job$values, output = job$output)
}

expect_job_ends <- function(job, ...) {
  expect_false(job$timed_out)
  expect_true(job$status != 0L)
  for (cause in c(...)) expect_match(job$output, cause, fixed = TRUE)
}

# Each part of a result, from each rank, is that of one process, and the ranks agree to the last
# bit.
expect_one_result <- function(values, expected, tolerance = 1e-9) {
  for (case in names(expected)) {
    for (part in names(expected[[case]])) {
      actual <- lapply(values, function(value) unlist(value[[case]][[part]]))
      label <- paste(case, part, "on", length(values), "ranks")
      expect_close(actual[[1]], unlist(expected[[case]][[part]]), tolerance, label)
      expect_length(unique(actual), 1L)
    }
  }
}

# The model, taking the loader's float32 images in float64.
in_double <- function(model) {
  Module(inner = model$double(), forward = function(self, x) self$inner(x$double()))
}

training_result <- function(learn) {
  tensors <- module_tensors(learn$model)
  is_weight <- vapply(tensors, native_is_variable, NA)
  # Of a large weight, a spread of its values.
  values <- function(x) utils::head(as.double(x)[seq(1L, length(x), length(x) %/% 500L + 1L)], 500L)
  list(
    weights = lapply(tensors[is_weight], values), statistics = lapply(tensors[!is_weight], values),
    losses = learn$recorder$loss, scores = learn$history[setdiff(names(learn$history), "time")]
  )
}
