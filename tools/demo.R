# Usage: tools/run demo [DIR]
# Trains a U-Net from random weights, scores it and saves a picture. DIR holds images/,
# labels/*_P.png, codes.txt and valid.txt; without it, street scenes are generated.

library(lazytorch)
set.seed(1)

path <- commandArgs(trailingOnly = TRUE)[1]
generated <- is.na(path)
if (generated) path <- street_scenes(n = 200)

codes <- read_codes(file.path(path, "codes.txt"))
first_image <- read_image(get_image_files(file.path(path, "images"))[[1]])
size <- first_image$shape[2:3]
size <- pmax(round(size * min(1, 266 / max(size))), 1)

dls <- DataBlock(
  blocks = c(ImageBlock(), MaskBlock(codes)),
  get_items = get_image_files,
  splitter = FileSplitter(file.path(path, "valid.txt")),
  get_y = function(x) file.path(path, "labels", paste0(x$stem, "_P.png")),
  batch_tfms = list(aug_transforms(size = size), Normalize_from_stats(imagenet_stats()))
) %>% dataloaders(source = file.path(path, "images"), bs = 8)

# About a minute's worth of pixels on two cores.
epochs <- min(max(round(3e7 / (length(dls$train$items) * prod(size))), 1), 20)
learn <- unet_learner(dls, resnet18(pretrained = FALSE), metrics = list(masked_accuracy, mean_iou))
learn %>% fit_one_cycle(epochs, 3e-3)

learn$metrics <- list(accuracy = masked_accuracy, iou = mean_iou(per_class = TRUE))
scores <- validate(learn)
iou <- scores[startsWith(names(scores), "iou.")]
cat(sprintf("\nVoid-masked accuracy: %.3f\n\nIoU per class:\n", scores[["accuracy"]]))
cat(sprintf("  %s %.3f\n", format(sub("^iou[.]", "", names(iou))), iou), sep = "")

picture <- file.path(getwd(), "lazytorch-demo.png")
learn %>% show_results(max_n = 6, file = picture)
cat("\nPredictions are drawn in ", picture, "\n", sep = "")
