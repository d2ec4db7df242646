rendered_lines <- function(text, frame = parent.frame()) {
  skip_if_not(capabilities("png"), "rendering needs a PNG device")
  render_text_lines(text, withr::local_tempdir(.local_envir = frame), family = "HersheySans")
}

# The last `valid` of the items are for validation.
line_loaders <- function(source, ..., valid = 1, bs = 2, get_y = NULL, item_tfms = NULL) {
  block <- DataBlock(
    c(ImageBlock(), TextLineBlock(...)),
    get_items = if (is.character(source)) get_image_files,
    splitter = function(items) {
      rows <- seq_len(NROW(items))
      list(utils::head(rows, -valid), utils::tail(rows, valid))
    },
    get_y = get_y, item_tfms = item_tfms
  )
  dataloaders(block, source, bs = bs)
}

# Black bars on white, 20 pixels high.
barred_line <- function(width) {
  matrix(rep(as.double(seq_len(width) %% 7 > 2), each = 20), 20)
}

lines_table <- function(images, text) {
  list2DF(list(image = images, text = rep_len(text, length(images))))
}
