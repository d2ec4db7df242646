# Formatters and linters. Sourced by tools/run, after build.sh and generated.sh.

# Runs the command after `--` on the hand-written files that match the patterns before it.
on_files() {
  local patterns=() files=() file
  while [[ $1 != -- ]]; do
    patterns+=("$1")
    shift
  done
  shift
  while read -r file; do
    [[ ! -e $file || $file == *RcppExports* ]] || files+=("$file")
  done < <(git ls-files --cached --others --exclude-standard -- "${patterns[@]}")
  ((${#files[@]})) || die "git lists no file that matches ${patterns[*]}"
  "$@" "${files[@]}"
}

ruff() { on_files '*.py' -- command ruff "$@" --quiet --no-cache --config tools/ruff.toml; }

lint_generated() {
  local stale
  stale=$(regenerate --dry-run) || return
  [[ -z $stale ]] || die "Run tools/run document. These are out of date:" $'\n'"$stale"
}
lint_lintr() { build && on_files '*.R' '*.Rmd' -- Rscript tools/lint.R "$cache/lintr"; }
# R would silently keep the later of two.
lint_names() { ! grep -ho '^[^ #]* <- ' R/*.R | sort | uniq -d | sed 's/<- /is defined twice/' | grep .; }
lint_clang-format() { on_files '*.cpp' '*.cu' '*.h' -- clang-format --dry-run --Werror; }
lint_clang-tidy() {
  local skipped=(':!tools/configure')
  command -v nvcc >/dev/null || skipped+=(':!src/cuda')
  on_files '*.cpp' "${skipped[@]}" -- python tools/tidy.py "$cache/clang-tidy"
}
lint_layering() { python tools/layering.py src; }
lint_nvcc() {
  command -v nvcc >/dev/null || { echo "There is no nvcc, so the kernels are not compiled." && return; }
  local object
  object=$cache/nvcc/$({ nvcc --version && cat src/{cuda/*,{base,kernels,kernels/cuda}/*.h}; } | digest).o
  mkdir -p "${object%/*}"
  [[ -e $object ]] ||
    nvcc --options-file src/cuda/nvcc.options --Werror all-warnings -Isrc -c src/cuda/device.cu \
      -o "$object" || return
  # A GPU that is newer than the compiler runs only this form.
  nvcc --options-file src/cuda/nvcc.options --dryrun -c src/cuda/device.cu 2>&1 |
    grep -o 'kind=ptx,sm=75' || die "The kernels have no PTX."
}
lint_ruff() { ruff check && ruff format --diff; }
# PyTorch and fastai live in another environment, so mypy sees their types as Any.
lint_mypy() {
  on_files '*.py' -- mypy --strict --ignore-missing-imports --allow-subclassing-any \
    --no-error-summary --cache-dir "$workspace/mypy"
}
# The files under tools/lib are checked as part of the scripts that source them.
lint_shellcheck() {
  shellcheck --external-sources --check-sourced --source-path=SCRIPTDIR \
    configure cleanup tools/run tools/check-{gpu,install,portable} .ci/run
}

lint() {
  local all=(generated layering names clang-format ruff mypy shellcheck lintr nvcc clang-tidy)
  local name failed=()
  cd "$root" || exit
  (($#)) || set -- "${all[@]}"
  for name; do
    declare -F "lint_$name" >/dev/null || die "No check is called $name. Choose from: ${all[*]}"
    echo "== $name"
    ("lint_$name") || failed+=("$name")
  done
  ((${#failed[@]} == 0)) || die "Lint failed: ${failed[*]}"
}

format() {
  cd "$root" || exit
  on_files '*.cpp' '*.cu' '*.h' -- clang-format -i
  ruff check --select I --fix
  ruff format
}
