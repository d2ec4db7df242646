described <- function(tensors) lapply(tensors, function(x) list(x$dtype, x$shape, as.double(x)))

test_that("tensors of every type, shape and layout come back, with the metadata", {
  values <- tensor(array(c(0, 1, 5, 100, 7, 3), c(1, 2, 3)))
  tensors <- c(lapply(rlang::set_names(dtypes), lt_to, x = values), list(
    scalar = tensor(2.5)$sum(), empty = lt_zeros(c(0, 3)), turned = values$permute(c(2, 0, 1)),
    chosen = values[values > 4], "caf\u00e9 \"\\/[" = Conv2d(3, 2, 2)$weight
  ))
  metadata <- c(note = "\u00e9\n\"{[/", empty = "", deep = strrep("[", 100))
  path <- write_safetensors(tensors, withr::local_tempfile(), metadata)
  read <- read_safetensors(path)
  expect_identical(described(read), described(tensors))
  expect_identical(attr(read, "metadata"), metadata)
  expect_identical(safetensors_metadata(path), metadata)
  expect_length(read_safetensors(write_safetensors(list(), path)), 0)
})

test_that("values are row-major and aligned", {
  weight <- Conv2d(3, 2, 2)$weight
  path <- write_safetensors(list(flag = tensor(TRUE), weight = weight), withr::local_tempfile())
  bytes <- file_bytes(path)
  start <- 8L + readBin(bytes, "integer", endian = "little")
  expect_identical(start %% 8L, 0L)
  stored <- readBin(bytes[-seq_len(start)], "double", 24, size = 4, endian = "little")
  expect_identical(stored, as.vector(aperm(as.array(weight))))
})

test_that("what cannot be stored is refused", {
  x <- lt_ones(1)
  path <- withr::local_tempfile()
  for (bad in list(x, list(x), list(a = 1), list(a = x, a = x), list(`__metadata__` = x))) {
    expect_error(write_safetensors(bad, path), class = "lazytorch_error_value")
  }
  for (bad in list("a", c(a = 1), c(a = NA_character_))) {
    expect_error(write_safetensors(list(a = x), path, bad), class = "lazytorch_error_value")
  }
  expect_false(file.exists(path))
})

test_that("a header that lies is refused, with the cause", {
  refused <- function(header, cause, data = as.raw(1:4)) {
    path <- forged_safetensors(header, data)
    expect_error(read_safetensors(path), cause, class = "lazytorch_error_file")
  }
  entry <- function(shape = "4", offsets = "0,4", type = "U8", name = "a") {
    sprintf('"%s":{"dtype":"%s","shape":[%s],"data_offsets":[%s]}', name, type, shape, offsets)
  }
  header <- function(...) paste0("{", paste(..., sep = ","), "}")
  sound <- forged_safetensors(header(entry()), as.raw(1:4))
  expect_identical(as.integer(read_safetensors(sound)$a), 1:4)
  refused(header(entry("1000000000000", "0,1000000000000")), "cut short")
  refused(header(entry(), entry(name = "b")), "overlap")
  refused(header(entry("3", "0,3")), "gaps")
  refused(header(entry(), entry()), "name of its own")
  refused(header(entry("0,1e15,1e15", "0,0")), "impossible shape", raw())
  refused(header(entry(paste0(strrep("1,", 40), "4"))), "impossible shape")
  refused(header(entry("[4]")), "impossible shape")
  refused(header(entry("5")), "does not match")
  refused(header(entry(type = "F8_E4M3")), "F8_E4M3")
  refused(header(entry(type = "BOOL")), "neither 0 nor 1")
  refused(header(entry(), '"__metadata__":{"a":1}'), "not all strings")
  refused(paste0(strrep("[", 5e5), strrep("]", 5e5)), "nested too deeply")
  refused(paste0('/*"*/', strrep("[", 5e5), strrep("]", 5e5)), "not JSON")
  refused(header(entry(paste0(strrep("1,", 1e6), "4"))), "million values")
  refused(paste0("{", strrep(" ", 2^24), "}"), "16 MiB", raw())
  saveRDS(1, sound)
  expect_error(read_safetensors(sound), "saveRDS", class = "lazytorch_error_file")
})

test_that("a damaged file is read as its header says, or refused", {
  withr::local_seed(1)
  tensors <- list(a = lt_ones(c(2, 3)), b = tensor(4:5)$long(), c = tensor(TRUE), d = lt_zeros(0))
  path <- write_safetensors(tensors, withr::local_tempfile(), c(key = "value"))
  whole <- file_bytes(path)
  outcomes <- replicate(mutation_count(300), {
    bytes <- mutated_safetensors(whole)
    writeBin(bytes, path)
    read <- tryCatch(read_safetensors(path), lazytorch_error_file = function(error) NULL)
    stored <- unlist(lapply(unname(read[c(2, 1, 3)]), native_bytes))
    if (is.null(read)) "refused" else if (identical(stored, utils::tail(bytes, 41))) "read" else "?"
  })
  expect_setequal(outcomes, c("refused", "read"))
})
