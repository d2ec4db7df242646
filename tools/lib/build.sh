# The incremental development build. Sourced by bash, after environment.sh and `activate`.

libtorch=${libtorch:-$CONDA_PREFIX}
workspace=$cache/checkouts/$(basename "$root")-$(digest <<<"$root $libtorch")
stage=$workspace/lazytorch
inputs=(DESCRIPTION LICENSE NAMESPACE R cleanup configure inst man src tools/configure
  tools/development.mk)

# Mirrors the package into $stage and prints what changed. Files are compared by content and given
# the time of copying, so a rebase that ends where it began recompiles nothing.
synchronise() {
  local input filters=()
  for input in "${inputs[@]}"; do filters+=(--include="/$input" --include="/$input/**"); done
  rsync --recursive --links --executability --checksum --delete --out-format=%n \
    --exclude='*.'{o,d,so,gch} --exclude=/src/Makevars --exclude=__pycache__ \
    --include=/tools/ "${filters[@]}" --exclude='*' "$root/" "$stage/"
}

install_into() (
  cd "$stage" || exit
  share_compiler_cache "$workspace"
  export LIBTORCH=$libtorch R_MAKEVARS_USER=$stage/tools/development.mk
  [[ -e src/Makevars ]] || ./configure || exit
  R_MAKEVARS_USER=${makevars:-$R_MAKEVARS_USER}
  # R's just-in-time compiler stands in for byte-compiling, the slowest step of an R-only change.
  MAKEFLAGS="${MAKEFLAGS:--j$(nproc)} --silent --keep-going" R CMD INSTALL --library="$1" \
    --no-configure --no-byte-compile --no-staged-install --no-test-load .
)

# Each build gets a library of its own, so that a rebuild cannot pull the package from under a
# session that is still running. Sessions hold a shared lock on theirs.
rebuild() {
  local library old
  [[ -e $root/NAMESPACE ]] || die "NAMESPACE is missing: run tools/run document."
  say "Building lazytorch (log: $workspace/build.log)"
  library=$(mktemp -d "$workspace/library.XXXXXX")
  if ! install_into "$library" >"$workspace/build.log" 2>&1 9>&-; then
    rm -rf "$library"
    cat "$workspace/build.log" >&2
    die "The build failed."
  fi
  for old in "$workspace"/library.*; do
    [[ $old == "$library" ]] || flock --nonblock "$old" rm -rf "$old" || true
  done
  ln -sfn "$library" "$workspace/current"
}

# Brings the installed package up to date and puts it first on R's library path.
build() {
  local changes
  mkdir -p "$stage"
  exec 9>"$workspace/lock"
  flock 9
  changes=$(synchronise) || die "Could not copy the sources to $stage."
  [[ -z $changes ]] || rm -f "$workspace/current"
  # make cannot see that a source was deleted.
  if grep -q 'src/' <<<"$changes"; then rm -f "$stage/src/lazytorch.so"; fi
  if grep -qE 'configure|Makevars\.in|\.mk$' <<<"$changes"; then
    rm -f "$stage/src/Makevars"
  fi
  [[ -e $workspace/current ]] || rebuild
  R_LIBS=$(readlink "$workspace/current")
  export R_LIBS
  exec 8<"$R_LIBS"
  flock --shared 8
  exec 9>&-
}
