# Character and word errors of ctc_learner() on scanned lines, with and without rendered ones.
#
#   tools/run bench text-lines [scanned] [with-rendered]
#
# LAZYTORCH_TEST_DATA names the folder that holds text_lines/, with train/ and test/. The test lines
# are read once, after training.

library(lazytorch)

path <- file.path(Sys.getenv("LAZYTORCH_TEST_DATA"), "text_lines")
if (!dir.exists(path)) stop("LAZYTORCH_TEST_DATA has no text_lines/ in it.", call. = FALSE)
lt_set_num_threads(as.integer(Sys.getenv("LAZYTORCH_BENCH_THREADS", lt_get_num_threads())))

scanned <- function(part) as.character(get_image_files(file.path(path, part)))

transcripts <- function(files) {
  vapply(sub("[.]bin[.]png$", ".gt.txt", files), readLines, "", warn = FALSE, encoding = "UTF-8")
}

# Words of the training lines, and others of random ASCII characters, in the fonts that the machine
# has.
rendered <- function(n) {
  words <- unlist(strsplit(transcripts(scanned("train")), " "))
  drawn <- function(symbols) paste(sample(symbols, sample(2:7, 1), TRUE), collapse = "")
  word <- function(i) {
    switch(sample(5, 1, prob = c(6, 2, 1, 1, 1)),
      sample(words, 1), drawn(letters), paste0(sample(LETTERS, 1), drawn(letters)), drawn(LETTERS),
      drawn(setdiff(intToUtf8(33:126, TRUE), c(letters, LETTERS)))
    )
  }
  text <- replicate(n, paste(vapply(1:7, word, ""), collapse = " "))
  family <- sample(c("serif", "sans", "HersheySerif"), n, TRUE, c(3, 1, 1))
  font <- sample(3, n, TRUE, c(4, 1, 1))
  as.character(get_image_files(render_text_lines(text, family = family, font = font)))
}

run <- function(files, epochs) {
  block <- DataBlock(c(ImageBlock(), TextLineBlock()), splitter = IndexSplitter(integer()))
  learn <- ctc_learner(dataloaders(block, files, bs = 4))
  history <- suppressMessages(fit_one_cycle(learn, epochs))
  rates <- lapply(c(train = "train", test = "test"), function(part) {
    found <- predict(learn, scanned(part))
    wanted <- transcripts(scanned(part))
    c(characters = character_error_rate(found, wanted), words = word_error_rate(found, wanted))
  })
  c(unlist(rates), seconds = sum(history$time))
}

runs <- list(
  scanned = function() run(scanned("train"), 60),
  `with-rendered` = function() run(c(rep(scanned("train"), 10), rendered(1000)), 6)
)
chosen <- commandArgs(trailingOnly = TRUE)
if (length(chosen) > 0) runs <- runs[match.arg(chosen, names(runs), several.ok = TRUE)]
seeded <- function(f) {
  set.seed(1)
  f()
}
print(do.call(rbind, lapply(runs, seeded)), digits = 3)
