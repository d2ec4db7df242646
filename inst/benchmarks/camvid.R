# Validation accuracy on CamVid at 200x266, with the default decoder on ResNet-18.
#
#   tools/run bench camvid [pretrained-2] [pretrained-10] [random-4]
#
# LAZYTORCH_TEST_DATA names the folder that holds camvid/.

library(lazytorch)

path <- file.path(Sys.getenv("LAZYTORCH_TEST_DATA"), "camvid")

run <- function(pretrained, ...) {
  set.seed(1)
  dls <- DataBlock(
    blocks = c(ImageBlock(), MaskBlock(read_codes(file.path(path, "codes.txt")))),
    get_items = get_image_files,
    splitter = FileSplitter(file.path(path, "valid.txt")),
    get_y = function(x) file.path(path, "labels", paste0(x$stem, "_P.png")),
    batch_tfms = list(aug_transforms(size = c(200, 266)), Normalize_from_stats(imagenet_stats()))
  ) %>% dataloaders(source = file.path(path, "images"), bs = 8)
  learn <- unet_learner(dls, resnet18(pretrained), metrics = list(masked_accuracy, mean_iou))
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
