# Panels and legend are placed in inches within one plot region. R's own layout() and legend() fail
# on small devices, and cannot keep a legend from being cut off.

# Starts a plot in which (0, 0) is the corner of the figure, and returns the figure's size.
start_figure <- function(figsize) {
  graphics::plot.new()
  region <- graphics::par("pin")
  area <- 0.98 * pmin(region, figsize %||% region)
  limits <- function(axis) area[[axis]] / 2 + c(-0.5, 0.5) * region[[axis]]
  graphics::plot.window(limits(1L), limits(2L), xaxs = "i", yaxs = "i")
  area
}

line_height <- function(cex) cex * graphics::par("cin")[[2]] * graphics::par("cex")

# Columns of labels, in the largest text that fits the width and a third of the height.
legend_layout <- function(labels, area) {
  if (length(labels) == 0L) {
    return(list(height = 0))
  }
  for (cex in 0.9^(1:30)) {
    line <- line_height(cex)
    width <- max(graphics::strwidth(labels, "inches", cex = cex)) + 1.6 * line
    rows <- ceiling(length(labels) / max(1, floor(area[[1]] / width)))
    height <- (rows + 0.4) * line
    if (width <= area[[1]] && height <= area[[2]] / 3) break
  }
  column <- (seq_along(labels) - 1L) %/% rows
  list(
    cex = cex, line = line, width = width, height = min(height, area[[2]] / 3),
    x = (area[[1]] - (max(column) + 1) * width + 0.6 * line) / 2 + column * width,
    y = (rows - (seq_along(labels) - 1L) %% rows - 0.5) * line
  )
}

draw_legend <- function(key, legend, bottom, alpha) {
  if (nrow(key) == 0L) {
    return()
  }
  y <- bottom + legend$y
  half <- 0.38 * legend$line
  # A swatch is filled as its class looks over mid-grey.
  fill <- grDevices::rgb(t(alpha * grDevices::col2rgb(key$colour) / 255 + (1 - alpha) / 2))
  graphics::rect(legend$x, y - half, legend$x + 2 * half, y + half, col = fill, border = key$colour)
  graphics::text(legend$x + legend$line, y, key$label, adj = c(0, 0.5), cex = legend$cex)
}

# The grid that draws `n` groups of `panels` pictures, each of `size` pixels, largest in `area`.
grid_layout <- function(n, panels, size, area, has_titles, nrows, ncols, has_captions = FALSE) {
  columns <- pmin(n, ncols %||% if (is.null(nrows)) seq_len(n) else ceiling(n / nrows))
  rows <- ceiling(n / columns)
  gap <- 0.03 * min(size)
  heading <- if (has_titles) min(1.3 * line_height(1), area[[2]] / 8) else 0
  # In pixels. Groups stand further apart than the panels within one.
  group <- panels * (size[[2]] + gap) + if (panels > 1L) 2 * gap else 0
  width <- (columns - 1) * group + panels * (size[[2]] + gap) - gap
  caption <- if (has_captions) 0.18 * size[[1]] else 0
  height <- rows * (size[[1]] + caption + gap) - gap
  scales <- pmin(area[[1]] / width, (area[[2]] - heading) / height)
  best <- which.max(scales)
  scale <- scales[[best]]
  list(
    columns = columns[[best]], panel = rev(size) * scale, gap = gap * scale, group = group * scale,
    left = (area[[1]] - width[[best]] * scale) / 2, top = height[[best]] * scale,
    caption = caption * scale, heading = heading, height = height[[best]] * scale + heading
  )
}

draw_panel <- function(picture, grid, group, panel, bottom, title, caption = NULL) {
  step <- grid$panel + grid$gap + c(0, grid$caption)
  left <- grid$left + (group - 1L) %% grid$columns * grid$group + (panel - 1L) * step[[1]]
  top <- bottom + grid$top - (group - 1L) %/% grid$columns * step[[2]]
  graphics::rasterImage(
    picture, left, top - grid$panel[[2]], left + grid$panel[[1]], top,
    interpolate = FALSE
  )
  write_centred <- function(text, low, height) {
    fitting <- 0.95 * grid$panel[[1]] / graphics::strwidth(text, "inches")
    cex <- min(1, fitting, height / line_height(1))
    graphics::text(left + grid$panel[[1]] / 2, low + height / 2, text, cex = cex)
  }
  if (!is.null(title)) write_centred(title, top, grid$heading)
  if (!is.null(caption)) write_centred(caption, top - grid$panel[[2]] - grid$caption, grid$caption)
}
