# Validation accuracy on CamVid at 200x266, with the default decoder on ResNet-34.
#
#   tools/run bench camvid [pretrained-2] [pretrained-10] [random-4]
#
# LAZYTORCH_TEST_DATA names the folder that holds camvid/.

library(lazytorch)

script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "harness.R"))
path <- camvid_folder()
if (is.null(path)) quit()

run <- function(pretrained, ...) {
  set.seed(1)
  dls <- street_loaders(path)
  learn <- unet_learner(dls, resnet34(pretrained), metrics = list(masked_accuracy, mean_iou))
  history <- fit_one_cycle(learn, ...)
  cbind(utils::tail(history, 1)[c("masked_accuracy", "mean_iou")], seconds = sum(history$time))
}

runs <- list(
  "pretrained-2" = function() run(TRUE, 2, slice(3e-3), pct_start = 0.9, wd = 1e-2),
  "pretrained-10" = function() run(TRUE, 10, slice(3e-3), pct_start = 0.9, wd = 1e-2),
  "random-4" = function() run(FALSE, 4, slice(3e-3))
)
chosen <- commandArgs(trailingOnly = TRUE)
if (length(chosen) > 0) runs <- runs[match.arg(chosen, names(runs), several.ok = TRUE)]
print(do.call(rbind, lapply(runs, function(f) f())), digits = 3)
