# Replaces R's compiler and flags with Clang's for SANITIZER, which is address (with undefined
# behaviour) or thread. R reads it last, as R_MAKEVARS_USER.
CXX20 = ccache clang++-22 --target=x86_64-conda-linux-gnu --gcc-toolchain=$(CONDA_PREFIX) \
  --sysroot=$(CONDA_PREFIX)/x86_64-conda-linux-gnu/sysroot
CPPFLAGS = -isystem $(CONDA_PREFIX)/include -D_GLIBCXX_ASSERTIONS
CXX20FLAGS = -O1 -gline-tables-only -gdwarf-4 -fno-omit-frame-pointer -Xclang -fno-pch-timestamp \
  -w -fsanitize=$(SANITIZER)

ifeq ($(SANITIZER),address)
  CXX20FLAGS += -fsanitize=undefined -fno-sanitize-recover=all -DLAZYTORCH_ASAN
endif
