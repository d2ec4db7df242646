# Formatters and linters. Sourced by tools/run.

# Tracked and new files that match the patterns, less the generated ones.
sources() {
  local file
  git -C "$root" ls-files --cached --others --exclude-standard -- "$@" ':!*RcppExports*' |
    while read -r file; do [[ ! -e $root/$file ]] || echo "$file"; done
}

format() {
  cd "$root" || exit
  sources '*.cpp' '*.h' | xargs clang-format -i
}
