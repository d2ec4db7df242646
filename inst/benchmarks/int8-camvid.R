# What quantize() costs in accuracy on CamVid, and what it saves in size.
#
#   tools/run bench int8-camvid [FILE]
#
# FILE keeps the float learner, so that another run need not train it again. LAZYTORCH_TEST_DATA
# names the folder that holds camvid/.

library(lazytorch)

script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "harness.R"))
path <- camvid_folder()
if (is.null(path)) quit()

set.seed(1)
dls <- street_loaders(path)
files <- c(float = c(commandArgs(trailingOnly = TRUE), tempfile())[[1]], int8 = tempfile())
if (!file.exists(files[["float"]])) {
  learn <- unet_learner(dls, resnet18(), act_cls = LeakyReLU)
  fit_one_cycle(learn, 5, slice(5e-3))
  export_learner(learn, files[["float"]])
}
export_learner(quantize(load_learner(files[["float"]]), dls), files[["int8"]])

scores <- t(vapply(files, function(file) {
  learn <- load_learner(file, dls = dls, metrics = list(masked_accuracy, mean_iou))
  c(validate(learn), MB = file.size(file) / 1e6)
}, numeric(4)))
print(round(rbind(scores, change = scores["int8", ] - scores["float", ]), 4))
cat("Ratio of the sizes:", round(scores["int8", "MB"] / scores["float", "MB"], 3), "\n")
