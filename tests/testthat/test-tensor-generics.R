test_that("R data come back as they went in", {
  set.seed(1)
  for (x in list(random_array(2, 3, 4), matrix(1:6, 2), array(c(TRUE, FALSE), 2), 2.5, 3L)) {
    expect_identical(as.array(tensor(x, if (is.double(x)) "float64")), x)
  }
  expect_identical(as.numeric(tensor(matrix(1:6, 2))), as.numeric(1:6))
  expect_identical(as_array(tensor(2^40, "int64")), 2^40)
  expect_identical(as.double(tensor(c(1L, NA), "float32") > 0), c(1, 0))
  expect_identical(dim(as.array(tensor(matrix(0, 0, 3)))), c(0L, 3L))
  expect_identical(tensor(1:3)$to("float64")$dtype, "float64")
})

test_that("operators and the Math and Summary groups agree with R's", {
  set.seed(2)
  a <- random_array(3, 4) / 4
  b <- random_array(3, 4)
  x <- tensor(a, "float64")
  y <- tensor(b, "float64")
  for (name in c("+", "-", "*", "/", "%%", "%/%", "==", "!=", "<", "<=", ">", ">=", "&", "|")) {
    f <- match.fun(name)
    expect_equal(as.array(f(x, y)), f(a, b), label = name)
    expect_equal(as.array(f(0.3, y)), f(0.3, b), label = name)
    expect_equal(as.array(f(a, y)), f(a, b), label = name)
  }
  for (name in setdiff(methods::getGroupMembers("Math"), "acosh")) {
    expected <- suppressWarnings(match.fun(name)(a))
    expect_equal(as.double(match.fun(name)(x)), c(expected), tolerance = 1e-7, label = name)
  }
  for (code in alist(
    -x, !(x > 0), x^2, round(x, 2), signif(x, 2), log(abs(x), 3), sum(x), prod(x), mean(x), t(x),
    max(x, y, 0), min(x), c(as.double(range(x))), any(x > 0), all(x > 0), aperm(x), is.finite(x / 0)
  )) {
    expect_equal(as_array(eval(code)), eval(code, list(x = a, y = b)), label = deparse(code))
  }
})

test_that("NaN is kept unless na.rm drops it", {
  x <- tensor(c(1, NA, 3))
  expect_true(is.nan(max(x)$item()))
  expect_identical(sum(x, na.rm = TRUE)$item(), 4)
  expect_identical(mean(x, na.rm = TRUE)$item(), 2)
  expect_true(anyNA(x))
})

test_that("%*% multiplies matrices", {
  skip_if(getRversion() < "4.3.0", "%*% dispatches from R 4.3")
  a <- matrix(c(1, 2, 3, 4, 5, 6), 2)
  expect_identical(as.array(tensor(a) %*% t(a)), a %*% t(a))
  expect_identical(as.array(t(a) %*% tensor(a)), t(a) %*% a)
})

test_that("images and masks work together, and a mask keeps its codes", {
  codes <- c("Sky", "Road", "Void")
  mask <- TensorMask(array(c(0, 1, 2, 1), c(1, 2, 2)), codes)
  expect_identical(as.logical(mask != "Void"), c(TRUE, TRUE, FALSE, TRUE))
  expect_identical(as.logical("Road" == mask$squeeze(0)[, 2]), c(FALSE, TRUE))
  expect_identical(mask[mask > 0]$codes, codes)
  expect_null((mask + 1)$codes)
  expect_identical(as.double(TensorImage(array(2, c(1, 2, 2))) * mask), c(0, 2, 4, 2))
  expect_identical(class_id(codes, c("Void", "Sky")), c(2L, 0L))
  expect_error(mask == "{Car}", "{Car}", fixed = TRUE, class = "lazytorch_error_value")
  expect_error(TensorMask(1:2) != "Void", "codes", class = "lazytorch_error_value")
  expect_error(TensorMask(c(0.5, 1)), "whole", class = "lazytorch_error_value")

  plain <- tensor(1:2)
  TensorMask(plain, codes)
  expect_null(plain$codes)
})

test_that("comparing with one past Void warns once, naming the class left out", {
  codes <- c("Tunnel", "Void", "Wall")
  mask <- TensorMask(array(0:2, c(1, 3)), codes)
  expect_no_warning(mask != class_id(codes, "Void"))
  expect_no_warning(mask == 2)
  expect_warning(mask$squeeze(0L) != which(codes == "Void"), "Wall", class = "lazytorch_warning")
  expect_no_warning(mask != which(codes == "Void"))
  expect_warning(TensorMask(0:1, c("Path", "Void")) != 2, "no class at all")
})

test_that("printing is short, and shows type, shape, device and codes", {
  expect_snapshot({
    tensor(matrix(c(1.5, -2, 30, NaN), 2), requires_grad = TRUE)
    tensor(TRUE)
    lt_zeros(c(0, 2))
    lt_arange(1000)
    tensor(c(1e-8, 1))
    TensorMask(lt_arange(600)$reshape(3, 10, 20) %% 3, c("Sky", "Road", "Void"))
    str(list(lt_ones(c(2, 2))))
  })
  expect_lt(length(utils::capture.output(TensorImage(lt_zeros(c(8, 3, 200, 266))))), 30)
})

test_that("the LibTorch in use is one that configure accepts", {
  expect_true(lt_libtorch_version() >= "2.8")
})
