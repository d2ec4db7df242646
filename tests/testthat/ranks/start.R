# What each process of run_ranks() starts with. Its arguments are the folder of tests, the script's
# name, and the folder for what goes in and comes out.

library(lazytorch)
options(lazytorch.device = "cpu")
given <- commandArgs(trailingOnly = TRUE)
arguments <- readRDS(file.path(given[[3]], "arguments.rds"))
scope <- list2env(arguments, parent = asNamespace("lazytorch"))
scope$rank <- as.integer(Sys.getenv("OMPI_COMM_WORLD_RANK", "0"))
for (helper in dir(given[[1]], "^helper-", full.names = TRUE)) sys.source(helper, scope)
value <- eval(parse(file.path(given[[1]], "ranks", paste0(given[[2]], ".R"))), scope)
saveRDS(value, file.path(given[[3]], sprintf("rank-%d.rds", scope$rank)))
