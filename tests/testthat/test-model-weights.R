write_weights <- function(state, path = withr::local_tempfile(.local_envir = parent.frame())) {
  ends <- cumsum(4 * vapply(state, length, 0))
  entries <- Map(function(x, end) {
    list(dtype = "F32", shape = I(x$shape), data_offsets = c(end - 4 * length(x), end))
  }, state, ends)
  header <- charToRaw(jsonlite::toJSON(entries, auto_unbox = TRUE, digits = NA))
  connection <- file(path, "wb")
  on.exit(close(connection))
  writeBin(c(length(header), 0L), connection, endian = "little")
  writeBin(header, connection)
  for (x in state) writeBin(row_major(x), connection, size = 4, endian = "little")
  path
}

source_encoder <- resnet18(pretrained = FALSE)
weights_file <- write_weights(source_encoder$state_dict(), withr::local_tempfile())

expect_source_weights <- function(encoder) {
  last <- function(x) as.array(x$layer4[[2]]$conv1$weight)
  expect_identical(last(encoder), last(source_encoder))
}

# Answers each request on loopback with the file `body`, or with 404 if it asks for another path.
local_hub <- function(body, env = parent.frame()) {
  skip_if_not_installed("callr")
  skip_if_not_installed("httpuv")
  port <- httpuv::randomPort(host = "127.0.0.1")
  server <- callr::r_bg(function(port, body) {
    httpuv::startServer("127.0.0.1", port, list(call = function(request) {
      found <- request$PATH_INFO == "/timm/resnet18.a1_in1k/resolve/main/model.safetensors"
      list(status = if (found) 200L else 404L, body = if (found) list(file = body) else "")
    }))
    cat("ready\n")
    httpuv::service(0)
  }, list(port, body))
  withr::defer(server$kill(), env)
  server$poll_io(30000)
  withr::local_envvar(
    HF_ENDPOINT = paste0("http://127.0.0.1:", port), no_proxy = "127.0.0.1",
    R_USER_CACHE_DIR = withr::local_tempdir(.local_envir = env), .local_envir = env
  )
  server
}

cached_files <- function() list.files(tools::R_user_dir("lazytorch", "cache"))

test_that("weights are read from a file", {
  expect_source_weights(resnet18(pretrained = weights_file))
  expect_error(resnet34(weights_file), "lacks", class = "lazytorch_error_file")
  expect_error(resnet18("{absent}"), "{absent}", fixed = TRUE, class = "lazytorch_error_file")
})

test_that("weights are fetched once, and a failure names pretrained = FALSE", {
  server <- local_hub(weights_file)
  expect_message(encoder <- resnet18(), "Fetching")
  expect_source_weights(encoder)
  expect_offline <- function() {
    expect_error(
      suppressMessages(resnet34()), "pretrained = FALSE",
      class = "lazytorch_error_file"
    )
  }
  expect_offline()
  server$kill()
  expect_offline()
  expect_source_weights(resnet18())
  expect_identical(cached_files(), "resnet18.a1_in1k.safetensors")
})

test_that("a download that is cut short is not kept", {
  short <- withr::local_tempfile()
  writeBin(readBin(weights_file, "raw", 1e5), short)
  local_hub(short)
  expect_error(suppressMessages(resnet18()), "not a whole", class = "lazytorch_error_file")
  expect_length(cached_files(), 0)
})

test_that("a damaged file is read or refused, never anything else", {
  set.seed(1)
  path <- write_weights(list(a = lt_ones(c(2, 3)), b = tensor(c(4, 5))))
  expect_identical(as.double(read_safetensors(path)$b), c(4, 5))
  whole <- readBin(path, "raw", 1000)
  for (size in seq(0, length(whole) - 1, by = 7)) {
    writeBin(whole[seq_len(size)], path)
    expect_error(read_safetensors(path), class = "lazytorch_error_file")
  }
  for (i in 1:200) {
    writeBin(replace(whole, sample(length(whole), 1), as.raw(sample(0:255, 1))), path)
    expect_type(tryCatch(read_safetensors(path), lazytorch_error_file = function(e) list()), "list")
  }
})
