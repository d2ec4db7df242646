# The files that Rcpp and roxygen2 write. Sourced by bash, after environment.sh.

# Regenerates them in a copy, so that a failure leaves the checkout as it was, then runs rsync back
# with the given options. Prints the names of the files that differ.
regenerate() (
  copy=$(mktemp -d)
  trap 'rm -rf "$copy"' EXIT
  rsync --archive --exclude=.git --exclude='*.'{o,so,gch} "$root/" "$copy/lazytorch/"
  cd "$copy/lazytorch" || exit
  Rscript "$root/tools/document.R" >"$copy/log" 2>&1 || die "$(cat "$copy/log")"
  grep -vE '^(Writing|ℹ|i) ' "$copy/log" >&2 || true
  rsync --recursive --checksum --delete --out-format=%n "$@" \
    --include=/{DESCRIPTION,NAMESPACE,R/,R/RcppExports.R,src/,src/RcppExports.cpp,man/,'man/*.Rd'} \
    --exclude='*' ./ "$root/"
)
