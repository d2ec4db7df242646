format_file <- function(name = "") test_path("fixtures/formats", name)

# What the files under fixtures/formats hold: height x width x bands, from 0 to 2^bits - 1.
speckle <- function(bits, bands = 1) {
  at <- expand.grid(y = 1:19, x = 1:21, band = seq_len(bands))
  fraction <- (at$y * 89 + at$x * 57 + at$band * 131 + at$x * at$y * 7) %% 257 / 256
  array(floor(fraction * (2^bits - 1) + 0.5), c(19, 21, bands))
}

file_bytes <- function(file) readBin(file, "raw", file.size(file))

little_endian <- function(values, bytes) {
  as.raw(outer(256^(seq_len(bytes) - 1), values, function(unit, value) value %/% unit %% 256))
}

# A TIFF file of one row of 8 zeros, with `...` in place of its tags or beside them. Each page has
# the same tags, and the last one points to `then`.
tiny_tiff <- function(..., data = raw(8), pages = 1, then = 0, frame = parent.frame()) {
  ids <- c(
    width = 256, height = 257, bits = 258, compression = 259, photometric = 262, offset = 273,
    bands = 277, bytes = 279, tile_width = 322, tile_height = 323, depth = 32997
  )
  tags <- list(width = 8, height = 1, bits = 8, photometric = 1, offset = 8, bytes = length(data))
  tags <- unlist(utils::modifyList(tags, list(...)))
  tags <- tags[order(ids[names(tags)])]
  entries <- little_endian(rbind(ids[names(tags)] + 4 * 65536, 1, tags), 4)
  directory <- c(little_endian(length(tags), 2), entries)
  starts <- 8 + length(data) + (seq_len(pages) - 1) * (length(directory) + 4)
  following <- matrix(little_endian(c(starts[-1], then), 4), 4)
  file <- withr::local_tempfile(fileext = ".tif", .local_envir = frame)
  writeBin(c(
    charToRaw("II*"), raw(1), little_endian(starts[[1]], 4), data,
    rbind(matrix(directory, length(directory), pages), following)
  ), file)
  file
}

# A copy of a file under fixtures/formats, with `bytes` at the offset `at`.
altered_file <- function(name, at, bytes, frame = parent.frame()) {
  file <- withr::local_tempfile(.local_envir = frame)
  writeBin(replace(file_bytes(format_file(name)), at + seq_along(bytes), bytes), file)
  file
}

file_with <- function(bytes, fileext = ".png", frame = parent.frame()) {
  file <- withr::local_tempfile(fileext = fileext, .local_envir = frame)
  writeBin(as.raw(bytes), file)
  file
}

big_endian <- function(x, size = 4L) writeBin(as.integer(x), raw(), size, endian = "big")

# Bit by bit, lowest first, because R has no unsigned integers.
png_crc <- function(bytes) {
  polynomial <- as.logical(rawToBits(as.raw(c(0x20, 0x83, 0xb8, 0xed))))
  crc <- rep(TRUE, 32)
  for (bit in as.logical(rawToBits(bytes))) {
    crc <- xor(c(crc[-1], FALSE), polynomial & xor(crc[[1]], bit))
  }
  rev(packBits(!crc, "raw"))
}

# The kinds of PNG that the png package cannot write. `rows` is a list of packed samples.
png_bytes <- function(height, width, depth, type, rows, palette = NULL) {
  chunk <- function(name, data) {
    body <- c(charToRaw(name), as.raw(data))
    c(big_endian(length(data)), body, png_crc(body))
  }
  c(
    as.raw(c(0x89, 0x50, 0x4e, 0x47, 0x0d, 0x0a, 0x1a, 0x0a)),
    chunk("IHDR", c(big_endian(c(width, height)), as.raw(c(depth, type, 0, 0, 0)))),
    if (!is.null(palette)) chunk("PLTE", palette),
    chunk("IDAT", memCompress(unlist(lapply(rows, function(row) c(as.raw(0), as.raw(row)))))),
    chunk("IEND", raw())
  )
}
