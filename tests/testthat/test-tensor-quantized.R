test_that("ties round to even, and values saturate", {
  x <- c(-1.25, -0.75, -0.25, 0.25, 0.75, 1.25, 1e30, -1e30, Inf, -Inf, NaN)
  steps <- c(-2L, -2L, 0L, 0L, 2L, 2L)
  q <- lt_quantize(x, 0.5, 3)
  expect_identical(as.integer(q$int_repr()), c(steps + 3L, 255L, 0L, 255L, 0L, 3L))
  expect_identical(as.double(q$dequantize()), c(steps / 2, 126, -1.5, 126, -1.5, 0))
  signed <- tensor(x)$quantize(0.5, -1, "int8")
  expect_identical(as.integer(signed$int_repr()), c(steps - 1L, 127L, -128L, 127L, -128L, -1L))
  expect_identical(list(signed$q_scale(), signed$q_zero_point()), list(0.5, -1L))
  expect_identical(c(signed$dtype, signed$int_repr()$dtype), c("int8", "int8"))
})

test_that("conversions are R's in any layout, per tensor and per channel", {
  set.seed(1)
  for (i in 1:60) expect_conversions(sample(c(1:5, 17), sample(4, 1), TRUE))
  for (i in 1:4) expect_conversions(c(3, 70, 701))
  expect_identical(as.array(lt_quantize(matrix(0, 0, 2), 1:2, axis = 1)), matrix(0, 0, 2))
})

test_that("leaky ReLU is dequantize, apply, requantize, on all 256 inputs", {
  set.seed(1)
  for (i in 1:300) {
    case <- random_leaky_case()
    q <- integer_range(case$dtype)
    expect_leaky_relu(q, case)
    if (i > 30) next
    x <- new_quantized(tensor(q, case$dtype), case$from)
    long_way <- lt_quantize(
      lt_leaky_relu(x$dequantize(), case$slope), case$to$scale, case$to$zero_point, case$dtype
    )
    expect_identical(as.integer(long_way$int_repr()), r_leaky_relu(q, case))
  }
})

test_that("leaky ReLU is the same at every length and in every layout", {
  set.seed(1)
  case <- random_leaky_case()
  q <- sample(integer_range(case$dtype), 600000, TRUE)
  for (n in c(0:70, 127:129, 600000)) expect_leaky_relu(q[seq_len(n)], case)
  views <- list(
    function(x) x$permute(0, 2, 3, 1), function(x) x$contiguous(), function(x) x[, 2:4, , 3:19],
    function(x) x$flatten()$narrow(0, 3, 999), function(x) x[1, 1, , ]$expand(3, 7, 20)
  )
  for (view in views) expect_leaky_relu(array(q, c(3, 5, 7, 20)), case, view)
})

test_that("the result has the input's coding by default, per channel too", {
  q <- lt_quantize(c(-8, 4), 0.5, 100)
  expect_identical(coding_of(q$leaky_relu(0.25)), coding_of(q))
  expect_identical(coding_of(q$leaky_relu(scale = 2)), list(scale = 2, zero_point = 100L))
  expect_identical(as.double(QuantizedLeakyReLU(negative_slope = 0.25)(q)), c(-2, 4))
  expect_identical(as.double(QuantizedLeakyReLU(zero_point = 0)(q)), c(0, 4))
  rows <- lt_quantize(rbind(c(-8, 4), c(-8, 4)), c(0.5, 4), 100, axis = 0)
  expect_identical(as.array(rows$leaky_relu(0.25)), rbind(c(-2, 4), c(0, 4)))
  expect_identical(coding_of(rows$leaky_relu(0.25, 1, 9)), list(scale = 1, zero_point = 9L))
  expect_identical(rows$leaky_relu(scale = 1)$q_scale(), c(1, 1))
})

test_that("a layer's scale may be a vector of one element, through save and load", {
  q <- lt_quantize(c(-8, 4), 0.5, 100)
  layer <- QuantizedLeakyReLU(tensor(as.array(0.1), "float64"), tensor(matrix(30L)), 0.25)
  expect_coded <- function(layer, scale = 0.1) {
    expect_identical(coding_of(layer(q)), list(scale = scale, zero_point = 30L))
    expect_identical(as.integer(layer(q)$int_repr()), c(10L, 70L))
  }
  expect_coded(layer)
  expect_coded(unserialize(serialize(layer, NULL)))
  file <- withr::local_tempfile()
  other <- QuantizedLeakyReLU(1, 0, 0.25)
  import_weights(other, export_weights(layer, file))
  expect_coded(other)
  write_safetensors(list(scale = tensor(as.array(0.1)), zero_point = tensor(as.array(30L))), file)
  import_weights(other, file)
  expect_coded(other, single(0.1))
  other$scale <- tensor(array(0.1, c(1, 1)), "float64")
  expect_coded(other)
  expect_identical(as.array(unserialize(serialize(q, NULL))$int_repr()), as.array(q$int_repr()))
})

test_that("a bad scale or zero point is refused by name", {
  q <- lt_quantize(1, 1)
  x <- diag(2)
  refused <- function(code, arg) {
    expect_error(code, paste0("`", arg, "`"), class = "lazytorch_error_value")
  }
  for (scale in list(0, -1, Inf, NaN, NA, 1e-50, 1e50, 1:2, tensor(1:2), tensor(0), "1")) {
    refused(lt_quantize(x, scale), "scale")
    refused(q$leaky_relu(scale = scale), "scale")
    refused(QuantizedLeakyReLU(scale), "scale")
  }
  for (zero_point in list(-1, 256, 0.5, NA, 1:2, tensor(1:2), tensor(300L))) {
    refused(lt_quantize(x, 1, zero_point), "zero_point")
    refused(q$leaky_relu(zero_point = zero_point), "zero_point")
    refused(QuantizedLeakyReLU(1, zero_point)(q), "zero_point")
  }
  refused(lt_quantize(x, 1, 128, "int8"), "zero_point")
  for (scale in list(1, c(1, 0), 1:3, identity)) refused(lt_quantize(x, scale, axis = 0), "scale")
  refused(lt_quantize(x, 1:2, c(0, 256), axis = 0), "zero_point")
  refused(lt_quantize(x, 1, dtype = "int16"), "dtype")
  refused(lt_leaky_relu(x, scale = 1), "scale")
  refused(QuantizedLeakyReLU()(tensor(x)), "x")
  refused(tensor(x)$int_repr(), "x")
  expect_error(lt_quantize(x, 1:2, axis = 2), class = "lazytorch_error_shape")
})

test_that("other functions take the values that the integers stand for", {
  values <- rbind(c(-1, 0.5), c(2, 3))
  q <- lt_quantize(values, 0.5, 7)
  expect_identical(as.array(q + tensor(values) * q - 1), values + values^2 - 1)
  expect_identical(as.array(q > 0), values > 0)
  expect_identical(c(sum(q)$item(), mean(abs(q))$item()), c(4.5, 1.625))
  expect_identical(as.double(lt_pad(q, c(1, 0))), c(0, 0, values))
  rows <- lt_quantize(values, c(0.5, 1), 7, axis = 0)
  expect_identical(as.array(rows$t()), t(values))
  expect_identical(as.double(rows[2, ]), c(2, 3))
  q$int_repr()$zero_()
  expect_identical(as.array(q), values)
  expect_error(q[1] <- 0, class = "lazytorch_error_value")
  expect_error(q$add_(1), class = "lazytorch_error_value")
  expect_output(print(q), "quantized uint8 \\[2, 2\\].*0.5000.*scale: 0.5; zero point: 7")
})

test_that("a batch is converted in chunks within a budget", {
  set.seed(1)
  x <- lazy(lt_randn(c(16, 4, 64, 64))$eval())
  total <- function() {
    q <- lt_quantize(lt_quantize(x, 1:4 / 64, 128, axis = 1), 0.05, 100)
    sum(q$leaky_relu(0.3)$int_repr())
  }
  budget <- least_budget(total())
  expect_lt(min(with_memory_budget(budget, memory_plan(total()))$regions$chunk, na.rm = TRUE), 16)
  expect_identical(with_memory_budget(budget, total())$item(), total()$item())
})
