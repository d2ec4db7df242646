# One rank of suite-ranks.R. Usage: Rscript ranks-ours.R SCENES RANKS REPEATS RESULT

library(lazytorch)

arguments <- commandArgs(trailingOnly = TRUE)
script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "suite-ranks.R"))

ranks <- as.integer(arguments[[2]])
# R compiles its functions during the first two steps.
warm_up <- 2L
learn <- rank_learner(arguments[[1]], ranks, as.integer(arguments[[3]]) + warm_up)
distribute(learn)

marks <- NULL
clock <- Callback(after_batch = function(self, run) {
  traffic <- if (ranks > 1L) lazytorch:::native_rank_traffic() else c(0, 0)
  marks <<- rbind(marks, c(as.double(Sys.time()), traffic))
})
suppressMessages(fit(learn, 1, cbs = clock))

steps <- diff(marks[-seq_len(warm_up - 1L), ])
message(sprintf("A step has %.0f exchanges, of %.0f bytes in all.", steps[1, 2], steps[1, 3]))
on_rank_zero(saveRDS(list(seconds = steps[, 1], value = learn$recorder$loss[[1]]), arguments[[4]]))
