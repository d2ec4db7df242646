library(testthat)
library(lazytorch)

test_check("lazytorch")
