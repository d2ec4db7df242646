# Training on one rank and on two, each with one core, one thread and 8 images a step, beside
# PyTorch's DistributedDataParallel with Gloo. Our steps are those of fit(), loading included.

rank_case <- function(ranks) paste(ranks, if (ranks == 1L) "rank" else "ranks")

# Every step has the same images.
rank_learner <- function(scenes, ranks, steps) {
  set.seed(1)
  files <- get_image_files(file.path(scenes, "images"))[seq_len(8L * ranks)]
  block <- DataBlock(
    c(ImageBlock(), MaskBlock()),
    splitter = function(items) list(seq_along(items), integer()),
    get_y = function(x) file.path(scenes, "labels", paste0(x$stem, "_P.png"))
  )
  dls <- dataloaders(block, rep(files, steps), bs = 8L * ranks, shuffle = FALSE, device = "cpu")
  Learner(dls, Unet(resnet34(pretrained = FALSE), n_out = 32))
}

our_ranks <- function(scenes, ranks, repeats) {
  file <- tempfile()
  arguments <- c(
    "-n", ranks, "--host", paste0("localhost:", ranks), "--bind-to", "core",
    "--mca", "pml", "ob1", "--mca", "btl", "self,sm",
    file.path(R.home("bin"), "Rscript"), file.path(here, "ranks-ours.R"),
    scenes, ranks, repeats, file
  )
  settings <- c("OMP_NUM_THREADS=1", "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1")
  if (system2("mpirun", shQuote(arguments), env = settings) != 0L) stop("The job failed.")
  c(list(case = rank_case(ranks), side = "lazytorch", form = ""), readRDS(file))
}

peer_ranks <- function(scenes, repeats, sizes = 1:2, ...) {
  learn <- rank_learner(scenes, 2L, 1L)
  batch <- one_batch(learn$dls, convert = FALSE)
  folder <- shared(weights = parameters(learn$model), batch = batch)
  peer("ranks", folder, repeats, sizes = I(sizes), ...)
}

# The share of twice one rank's images a second that two reach.
report_efficiency <- function(results) {
  by <- function(results, name) split(results, vapply(results, `[[`, "", name))
  for (same in by(results, "side")) {
    seconds <- lapply(by(same, "case"), function(runs) {
      stats::median(unlist(lapply(runs, `[[`, "seconds")))
    })
    message(sprintf(
      "%s: %.2f images/s on one rank, %.2f on two, which is %.0f%% of twice as many",
      same[[1]]$side, 8 / seconds[[1]], 16 / seconds[[2]], 100 * seconds[[1]] / seconds[[2]]
    ))
  }
  results
}

bench_ranks <- function(repeats = 5, rounds = 5) {
  if (!nzchar(Sys.which("mpirun"))) {
    message("Skipped: there is no mpirun.")
    return(list())
  }
  scenes <- street_scenes(n = 16, size = c(200, 266))
  # In turn, since the machine's speed drifts by more than the difference.
  ours <- lapply(rep(1:2, rounds), our_ranks, scenes = scenes, repeats = repeats)
  report_efficiency(agreed(c(ours, peer_ranks(scenes, repeats, rep(1:2, 2))), 1e-5))
}
