# A user's script, in which rank 1 meets the `mishap`, if any. Each rank works in a folder of its
# own, as on machines that share no disk.

setwd(file.path(folder, rank))
set.seed(1)
dls <- SegmentationDataLoaders_from_label_func(
  ".", get_image_files(file.path(scenes, "images")),
  function(x) file.path(scenes, "labels", paste0(x$stem, "_P.png")),
  codes = read_codes(file.path(scenes, "codes.txt")), bs = 4, batch_tfms = aug_transforms()
)
meets <- function(name) rank == 1L && mishap == name
model <- in_double(Sequential(
  Conv2d(3, 4, 3, padding = 1, bias = FALSE), BatchNorm2d(4), ReLU(), Dropout(0.1),
  Conv2d(4, 8, 1)
))
learn <- distribute(Learner(dls, model, metrics = mean_iou), if (mishap == "freeze") 1 else Inf)

trouble <- Callback(before_batch = function(self, run) {
  if (run$step == 2L && rank == 1L) warning("Only rank 1 saw this.")
  if (run$step < 4L) {
    return()
  }
  if (mishap == "invalid") {
    limits <- tensor(array(c(2, 2, 2, -100), c(4, 1, 1, 1)))
    distr_normal(0, (lazy(run$batch$x) * 0 + limits)$eval())
  }
  if (meets("death")) tools::pskill(Sys.getpid(), tools::SIGKILL)
  if (meets("error")) stop("The disk is on fire.")
  if (meets("freeze")) Sys.sleep(600)
  if (meets("leaving")) quit()
})
if (meets("late error")) lt_ones(2) + lt_ones(3)
try(fit_one_cycle(learn, 3, 0.02, cbs = list(
  trouble, CheckpointCallback("checkpoints", every_steps = 1), SaveModelCallback(), CSVLogger()
)))

print(learn)
plot_loss(learn)
export_learner(learn, "learner.safetensors")
files <- dls$valid$items
dir.create("maps", showWarnings = FALSE)
written <- predict(learn, files, filename = "maps")
write_mask(predict(learn, files[[1]]), "mask.png")
own <- write_mask(matrix(rank), tempfile(fileext = ".png"))
first <- on_rank_zero(c(Sys.getpid(), stats::runif(1)))
list(
  fit = training_result(learn), written = written, own = as.integer(read_mask(own)),
  is_first = first[[1]] == Sys.getpid(), random = c(first[[2]], stats::runif(1))
)
