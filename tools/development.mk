# What tools/run adds to a user's build. R reads it last, as R_MAKEVARS_USER.
CXX20 := ccache $(CXX20)
CXX20FLAGS += -g0 -Wall -Wextra -Werror -Winvalid-pch \
  -isystem $(R_INCLUDE_DIR) -isystem $(R_HOME)/library/Rcpp/include

# R's registration table casts every entry point to one function type.
RcppExports.o: private CXX20FLAGS += -Wno-cast-function-type
