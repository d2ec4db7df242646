# Times lazytorch and fastai in turn, on the same number of threads, after a warm-up.
#
#   tools/run bench [step] [accuracy] [loader]
#
# LAZYTORCH_PEER_PYTHON names a Python that has fastai, and LAZYTORCH_TEST_DATA the folder that
# holds camvid/. LAZYTORCH_BENCH_THREADS overrides the number of threads.

library(lazytorch)

script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
threads <- as.integer(Sys.getenv("LAZYTORCH_BENCH_THREADS", parallel::detectCores()))

# The first call is the warm-up, and gives the value that the peer's must equal.
time_ours <- function(work, repeats) {
  value <- work()
  seconds <- vapply(seq_len(repeats), function(i) {
    started <- Sys.time()
    work()
    as.numeric(Sys.time() - started, units = "secs")
  }, 0)
  list(list(label = "lazytorch", seconds = seconds, value = value))
}

time_peer <- function(name, repeats, tuned, data = NULL) {
  arguments <- c(
    file.path(dirname(script), "peer.py"), name, "--threads", threads, "--repeats", repeats,
    if (tuned) "--tuned", if (!is.null(data)) c("--data", data)
  )
  # With these, glibc keeps freed memory, and PyTorch stops faulting in fresh pages at every step.
  allocator <- if (tuned) c("MALLOC_MMAP_MAX_=0", "MALLOC_TRIM_THRESHOLD_=68719476736")
  # R's library path would load R's LibTorch into the peer.
  variables <- c("LD_LIBRARY_PATH=", allocator)
  python <- Sys.getenv("LAZYTORCH_PEER_PYTHON", "python3")
  output <- system2(python, shQuote(arguments), stdout = TRUE, env = variables)
  if (!is.null(attr(output, "status"))) stop("The peer's ", name, " benchmark failed.")
  results <- jsonlite::fromJSON(output[length(output)], simplifyDataFrame = FALSE)
  lapply(results, function(result) {
    result$label <- paste0("fastai ", if (tuned) "tuned" else "as shipped", ", ", result$label)
    result
  })
}

# The first result is ours. `what` names the value on which all results must agree.
report <- function(title, what, results, per_second = FALSE) {
  values <- vapply(results, function(result) result$value, 0)
  if (!isTRUE(all(abs(values / values[1] - 1) < 1e-6))) {
    stop("The two sides disagree on ", what, ": ", toString(values))
  }
  milliseconds <- function(summary) {
    vapply(results, function(result) 1000 * summary(result$seconds), 0)
  }
  medians <- milliseconds(stats::median)
  table <- data.frame(
    median_ms = round(medians, 1),
    min_ms = round(milliseconds(min), 1),
    max_ms = round(milliseconds(max), 1),
    times_ours = round(medians / medians[1], 2),
    row.names = vapply(results, function(result) result$label, "")
  )
  if (per_second) table$per_second <- round(1000 * values / medians)
  cat(sprintf("\n%s (%d threads, %d runs)\n", title, threads, length(results[[1]]$seconds)))
  cat(sprintf("All agree on %s: %s\n", what, format(values[1], big.mark = ",")))
  print(table, width = 120)
}

bench_step <- function(repeats = 3) {
  model <- Unet(resnet34(pretrained = FALSE), n_out = 32, decoder = "fastai")
  optimizer <- AdamW(parameters(model), lr = 1e-3)
  images <- lt_randn(c(8, 3, 200, 266))$eval()
  masks <- lt_randint(0, 32, c(8, 200, 266))$eval()
  size <- sum(vapply(parameters(model), function(parameter) prod(parameter$shape), 0))
  work <- function() {
    lt_cross_entropy(model(images), masks)$backward()
    optimizer$step()
    optimizer$zero_grad()
    size
  }
  report("Training step, fastai's U-Net on ResNet-34, 8x3x200x266", "the parameter count", c(
    time_ours(work, repeats),
    time_peer("step", repeats, tuned = FALSE),
    time_peer("step", repeats, tuned = TRUE)
  ))
}

bench_accuracy <- function(repeats = 50) {
  scores <- array(stats::rnorm(8 * 32 * 200 * 266), c(8, 32, 200, 266))
  target <- array(sample(0:31, 8 * 200 * 266, replace = TRUE), c(8, 200, 266))
  folder <- tempfile()
  dir.create(folder)
  on.exit(unlink(folder, recursive = TRUE))
  writeBin(as.vector(scores), file.path(folder, "scores"), size = 4)
  writeBin(as.vector(target), file.path(folder, "target"))
  scores <- tensor(scores, "float32")$eval()
  target <- tensor(target, "int64")$eval()
  report("Masked accuracy, 8x32x200x266", "the accuracy", c(
    time_ours(function() masked_accuracy(scores, target, void = 30), repeats),
    time_peer("accuracy", repeats, tuned = FALSE, folder),
    time_peer("accuracy", repeats, tuned = TRUE, folder)
  ))
}

bench_loader <- function(repeats = 3) {
  path <- file.path(Sys.getenv("LAZYTORCH_TEST_DATA"), "camvid")
  if (!dir.exists(path)) {
    return(message("Skipping the loader: LAZYTORCH_TEST_DATA names no folder with camvid/ in it."))
  }
  block <- DataBlock(
    blocks = c(ImageBlock(), MaskBlock(readLines(file.path(path, "codes.txt")))),
    get_items = get_image_files,
    splitter = FileSplitter(file.path(path, "valid.txt")),
    get_y = function(x) file.path(path, "labels", paste0(x$stem, "_P.png")),
    batch_tfms = list(aug_transforms(size = list(200, 266)), Normalize_from_stats(imagenet_stats()))
  )
  dls <- dataloaders(block, source = file.path(path, "images"), bs = 8, path = path)
  batches <- length(dls$train)
  epoch <- function() {
    sum(vapply(seq_len(batches), function(i) {
      batch <- dls$train[[i]]
      batch[[2]]$eval()
      batch[[1]]$eval()$shape[[1]]
    }, 0))
  }
  results <- c(
    time_ours(epoch, repeats),
    time_peer("loader", repeats, tuned = FALSE, path),
    time_peer("loader", repeats, tuned = TRUE, path)
  )
  report("An epoch of CamVid, augmented to 200x266", "the image count", results, per_second = TRUE)
}

benchmarks <- list(accuracy = bench_accuracy, loader = bench_loader, step = bench_step)
chosen <- commandArgs(trailingOnly = TRUE)
if (length(chosen) == 0) chosen <- names(benchmarks)
lt_set_num_threads(threads)
set.seed(1)
for (name in match.arg(chosen, names(benchmarks), several.ok = TRUE)) benchmarks[[name]]()
