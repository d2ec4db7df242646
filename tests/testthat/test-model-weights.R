source_encoder <- resnet18(pretrained = FALSE)
weights_file <- write_safetensors(source_encoder$state_dict(), withr::local_tempfile())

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
