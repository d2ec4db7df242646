# Resident memory over 300 hand-written training steps, with no call to gc(). Linux only.
#
#   tools/run bench loop

library(lazytorch)
set.seed(1)

resident_mib <- function() {
  line <- grep("^VmRSS", readLines("/proc/self/status"), value = TRUE)
  as.numeric(gsub("[^0-9]", "", line)) / 1024
}

path <- street_scenes(n = 100)
codes <- read_codes(file.path(path, "codes.txt"))
dls <- SegmentationDataLoaders_from_label_func(
  path, get_image_files(file.path(path, "images")),
  function(x) file.path(path, "labels", paste0(x$stem, "_P.png")),
  codes = codes, bs = 8
)
model <- Unet(resnet18(pretrained = FALSE), length(codes))
opt <- AdamW(parameters(model))

total <- 0
resident <- numeric()
while (length(resident) < 300) {
  for (batch in dls$train) {
    scores <- model(batch$x)
    loss <- lt_cross_entropy(scores, batch$y)
    loss$backward()
    opt$step()
    opt$zero_grad()
    total <- total + loss
    resident <- c(resident, resident_mib())
  }
}
cat("Mean loss:", total$item() / length(resident), "\nMost resident MiB in each 50 steps:\n")
print(round(tapply(resident, 50 * ceiling(seq_along(resident) / 50), max)))
