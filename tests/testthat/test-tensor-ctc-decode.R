decoded <- function(case, ...) {
  vapply(ctc_decode(tensor(case$scores, "float64"), case$frames, case$blank, ...), toString, "")
}

test_that("greedy decoding spells the best path, and a wide beam the likeliest labels", {
  differs <- 0
  for (seed in 1:40) {
    case <- tiny_ctc_case(seed)
    greedy <- decoded(case)
    beam <- decoded(case, beam_width = 100)
    for (i in 1:3) {
      paths <- all_paths(frames_of(case, i), case$blank)
      if (max(paths$score) == -Inf) next
      expect_identical(greedy[[i]], paths$labels[[which.max(paths$score)]])
      expect_identical(beam[[i]], names(which.max(tapply(exp(paths$score), paths$labels, sum))))
    }
    differs <- differs + sum(greedy != beam)
  }
  expect_gt(differs, 5)
})

# The search as it is usually written, which tries every class. The blank is 0.
plain_beam_search <- function(p, width) {
  beam <- data.frame(text = "", blank = 1, label = 0)
  for (t in seq_len(nrow(p))) {
    last <- match(substring(beam$text, nchar(beam$text)), letters)
    total <- beam$blank + beam$label
    stay <- data.frame(
      text = beam$text, blank = total * p[t, 1],
      label = ifelse(is.na(last), 0, beam$label * p[t, last + 1])
    )
    grown <- lapply(seq_len(ncol(p) - 1), function(id) {
      label <- ifelse(last %in% id, beam$blank, total) * p[t, id + 1]
      data.frame(text = paste0(beam$text, letters[[id]]), blank = 0, label)
    })
    all <- do.call(rbind, c(list(stay), grown))
    sums <- rowsum(all[-1], all$text, reorder = FALSE)
    beam <- utils::head(cbind(text = unique(all$text), sums)[order(-rowSums(sums)), ], width)
  }
  beam$text[[1]]
}

test_that("a narrow beam keeps what the plain search keeps", {
  set.seed(1)
  for (i in 1:24) {
    width <- 1 + i %% 4
    scores <- random_array(14, if (i %% 3 == 0) 3 else 8)
    vocab <- c("", letters)[seq_len(ncol(scores))]
    found <- ctc_decode(tensor(scores, "float64"), beam_width = width, vocab = vocab)
    expect_identical(found, plain_beam_search(exp(scores), width))
  }
})

test_that("forced alignment finds the best path that spells the target", {
  for (seed in 1:40) {
    case <- tiny_ctc_case(seed)
    found <- suppressWarnings(
      ctc_align(tensor(case$scores, "float64"), case$targets, case$frames, blank = case$blank)
    )
    for (i in 1:3) {
      own <- found[found$sample == i, ]
      expect_identical(own$label, as.integer(case$targets[[i]]))
      scores <- frames_of(case, i)
      paths <- all_paths(scores, case$blank)
      paths$score[paths$labels != toString(own$label)] <- -Inf
      if (max(paths$score) == -Inf) {
        expect_true(all(is.na(own[c("start", "end", "score")])))
        next
      }
      path <- rep(case$blank, case$frames[[i]])
      for (j in seq_len(nrow(own))) {
        frames <- own$start[[j]]:own$end[[j]]
        path[frames] <- own$label[[j]]
        expect_equal(own$score[[j]], mean(exp(scores[frames, own$label[[j]] + 1])))
      }
      expect_identical(path, unname(paths$classes[which.max(paths$score), ]))
    }
  }
})

test_that("a long alignment is found again from noisy scores", {
  set.seed(1)
  labels <- sample(5, 700, TRUE)
  spans <- matrix(sample(3, 1400, TRUE), 2)
  path <- rep(rbind(0, labels), spans)
  scores <- matrix(stats::runif(6 * length(path)), ncol = 6) + 2 * outer(path, 0:5, `==`)
  found <- ctc_align(scores, labels)
  expect_identical(found$end, as.integer(cumsum(colSums(spans))))
  expect_identical(found$end - found$start + 1L, spans[2, ])
  expect_identical(ctc_decode(scores), list(labels))
})

test_that("decoding and alignment say what is wrong with their input", {
  x <- array(0, c(2, 2, 3))
  expect_warning(ctc_align(x, list(1, c(1, 1))), "Sample 2", class = "lazytorch_warning_value")
  expect_error(ctc_align(x, list(1, 3)), "label 1 of sample 2", class = "lazytorch_error_value")
  expect_error(ctc_decode(x, vocab = c("", "a")), "3 strings", class = "lazytorch_error_value")
  expect_error(ctc_decode(x, beam_width = 0), "beam_width", class = "lazytorch_error_value")
  x[2, 2, 3] <- NaN
  for (width in list(NULL, 2)) {
    expect_error(ctc_decode(x, c(2, 3), 0, width), "sample 2", class = "lazytorch_error_shape")
    expect_error(ctc_decode(x, NULL, 3, width), "blank", class = "lazytorch_error_value")
    expect_error(ctc_decode(x, NULL, 0, width), "NaN", class = "lazytorch_error_value")
    expect_length(ctc_decode(x, c(2, 1), 0, width), 2L)
    expect_identical(ctc_decode(x[0, , ], NULL, 0, width), list(integer(), integer()))
  }
})
