# tools/test.R on the build in LAZYTORCH_SANITIZED. The processes that tests start have no
# sanitizer, and find the ordinary build.

Sys.unsetenv("LD_PRELOAD")
library(lazytorch, lib.loc = Sys.getenv("LAZYTORCH_SANITIZED"))
lt_set_num_threads(max(lt_get_num_threads(), 2L))
source(file.path(commandArgs(trailingOnly = TRUE)[[1]], "tools/test.R"))
