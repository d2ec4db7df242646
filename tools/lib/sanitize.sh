# The sanitizers and the fuzzer. Sourced by tools/run, after build.sh.

# Reports name lines only with a program of this very name.
use_symbolizer() {
  mkdir -p "$workspace"
  ln -sf "$CONDA_PREFIX/bin/x86_64-conda-linux-gnu-addr2line" "$workspace/addr2line"
  local common=external_symbolizer_path=$workspace/addr2line
  export ASAN_OPTIONS=$common UBSAN_OPTIONS=$common:print_stacktrace=1 TSAN_OPTIONS=$common
}

# Runs the tests that match $2 on a build with the sanitizer $1. Its first finding ends R.
test_sanitized() {
  export SANITIZER=$1
  local ordinary=$R_LIBS runtime
  use_symbolizer
  workspace+=-$1 stage=$workspace/lazytorch makevars=$root/tools/sanitize/flags.mk
  inputs+=(tools/sanitize)
  build
  # R never frees what it holds at its end.
  ASAN_OPTIONS+=:detect_leaks=0:allocator_may_return_null=1
  # LibTorch and OpenMP are not instrumented. Archer tells the sanitizer of OpenMP's barriers.
  TSAN_OPTIONS+=:halt_on_error=1:ignore_noninstrumented_modules=1:die_after_fork=0
  if [[ $1 == thread ]]; then
    # The sanitizer can't follow cli's timer thread when that is cancelled.
    export OMP_TOOL_LIBRARIES=$CONDA_PREFIX/lib/libarcher.so.bak CLI_NO_THREAD=1
  fi
  runtime=$(echo "$CONDA_PREFIX"/lib/clang/*/lib/linux/libclang_rt."${1:0:1}"san-x86_64.so)
  g++ -shared -fPIC "$root/tools/sanitize/xdr.cpp" -o "$workspace/xdr.so" -ldl
  # The runtime is loaded before R, but not into the shell script that starts it. What it wraps has
  # to be there by then, and so has the C++ library.
  R CMD env LAZYTORCH_SANITIZED="$R_LIBS" R_LIBS="$ordinary" \
    LD_PRELOAD="$runtime:$workspace/xdr.so:$CONDA_PREFIX/lib/libstdc++.so.6" "$(R RHOME)/bin/exec/R" \
    --no-echo --no-restore --file="$root/tools/sanitize/test.R" --args "$root" "$2"
}

sanitize() {
  local kinds=(address thread) kind
  local core='^(data|distr|layer|learner|memory-(exact|property)|metric|predict|quantize|tensor)'
  case ${1:-} in address | thread) kinds=("$1") && shift ;; esac
  build
  for kind in "${kinds[@]}"; do
    echo "== $kind"
    (test_sanitized "$kind" "${1:-$core}")
  done
}

# Inputs that reach new code are kept for the next run, and one that fails is saved beside them.
fuzz() {
  local folder=$workspace/fuzz
  mkdir -p "$folder/corpus" && cd "$folder" || exit
  use_symbolizer
  share_compiler_cache "$root"
  say "Building the fuzzer in $folder"
  MAKEFLAGS=${MAKEFLAGS:--j$(nproc)} make --silent -f "$root/tools/sanitize/fuzzer.mk" ROOT="$root"
  ./fuzzer -max_total_time="${1:-60}" -max_len=8192 -timeout=20 -rss_limit_mb=4096 \
    -print_final_stats=1 -artifact_prefix="$folder/" corpus "$root/tests/testthat/fixtures/formats" \
    "${@:2}"
}
