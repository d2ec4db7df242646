# Trains for mean IoU on CamVid, and scores at the masks' full size: `tools/run bench recipe`.

library(lazytorch)
set.seed(1)
path <- file.path(Sys.getenv("LAZYTORCH_TEST_DATA"), "camvid")
codes <- read_codes(file.path(path, "codes.txt"))

loaders <- function(splitter, ...) {
  DataBlock(
    blocks = c(ImageBlock(), MaskBlock(codes)), get_items = get_image_files, splitter = splitter,
    get_y = function(x) file.path(path, "labels", paste0(x$stem, "_P.png")),
    batch_tfms = list(
      aug_transforms(max_rotate = 5, max_warp = 0, max_lighting = 0.4, p_affine = 1, ...),
      Normalize_from_stats(imagenet_stats())
    )
  ) %>% dataloaders(source = file.path(path, "images"), bs = 8)
}
published <- FileSplitter(file.path(path, "valid.txt"))
frames <- loaders(published, max_zoom = 1.2)
# Crops at about the frames' own scale. They leave the validation frames out altogether.
training_only <- function(items) list(published(items)[[1]], integer())
crops <- loaders(training_only, size = c(192, 256), min_zoom = 1.4, max_zoom = 2.6)

# Mean IoU counts a pole as much as the road, so rare classes get more weight.
pixels <- Reduce(`+`, lapply(frames$train$masks, function(file) {
  tabulate(as.integer(read_mask(file)) + 1L, length(codes))
}))
weight <- (pixels / sum(pixels))^-0.35
loss <- function(scores, target) lt_cross_entropy(scores, target, weight = weight)

started <- Sys.time()
learn <- unet_learner(crops, resnet18(), loss_func = loss, metrics = mean_iou)
unfreeze(learn)
fit_one_cycle(learn, 40, c(1e-3, 2e-3, 5e-3), pct_start = 0.1, div_final = 20, wd = 0.05)

# A few epochs on whole frames accustom the model to their wider context.
learn$dls <- frames
fit_one_cycle(learn, 3, slice(2e-4, 8e-4), pct_start = 0.1, wd = 0.05)
print(validate(learn))
print(Sys.time() - started)
