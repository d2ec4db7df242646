file_bytes <- function(path) readBin(path, "raw", file.size(path))

# A safetensors file with any header at all.
forged_safetensors <- function(header, data = raw(), env = parent.frame()) {
  path <- withr::local_tempfile(.local_envir = env)
  header <- charToRaw(header)
  writeBin(c(writeBin(c(length(header), 0L), raw(), endian = "little"), header, data), path)
  path
}

# `bytes` with one random fault. A change within the header keeps its stated length right, so that
# it gets past the first check.
mutated_safetensors <- function(bytes) {
  size <- readBin(bytes, "integer", endian = "little")
  header <- bytes[8 + seq_len(size)]
  at <- sample(size, 1)
  tokens <- c(
    "-1", "0", "1e999", "4294967296", "9007199254740993", "0.5", "null", "true", "[]", "{}", "[[",
    '""', '"', ",", "\\u0000", "\\ud800", "/*"
  )
  splice <- function(from, to, new) {
    header <- c(header[seq_len(from - 1)], new, header[-seq_len(to)])
    c(writeBin(c(length(header), 0L), raw(), endian = "little"), header, bytes[-seq_len(8 + size)])
  }
  replace_match <- function(pattern) {
    found <- gregexpr(pattern, rawToChar(header), useBytes = TRUE)[[1]]
    i <- sample(length(found), 1)
    last <- found[[i]] + attr(found, "match.length")[[i]] - 1
    splice(found[[i]], last, charToRaw(sample(tokens, 1)))
  }
  switch(sample(7, 1),
    bytes[seq_len(sample(length(bytes), 1) - 1)],
    replace(bytes, sample(length(bytes), 1), as.raw(sample(0:255, 1))),
    replace(bytes, sample(8, 1), as.raw(sample(0:255, 1))),
    splice(at, min(at + sample(0:20, 1), size), raw()),
    splice(at, at, charToRaw(sample(tokens, 1))),
    replace_match("[0-9]+"),
    replace_match('"[A-Za-z0-9_.]+"|\\[[0-9,]*\\]')
  )
}

mutation_count <- function(n) if (nzchar(Sys.getenv("LAZYTORCH_TEST_LARGE"))) 25 * n else n
