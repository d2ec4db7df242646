#' Pair images and masks by name
#'
#' Matches the files of two folders by their paths within them, whatever the extensions. A prefix or
#' a suffix that most names in a folder share is ignored, so `cell_12.tif` finds `cell_12_mask.png`,
#' and `image_3.jpg` finds `label_3.png`.
#'
#' @param images,masks A string: a folder. Or a character vector of files.
#' @returns A data frame of paths, `image` and `mask`, with `NA` where a file has no partner.
#' @examples
#' path <- street_scenes(tempfile(), n = 3, size = c(16, 16))
#' pairs <- pair_files(file.path(path, "images"), file.path(path, "labels"))
#' basename(pairs$mask)
#' @export
pair_files <- function(images, masks) {
  images <- files_to_pair(images, "images")
  masks <- files_to_pair(masks, "masks")
  if (any(images %in% masks)) {
    stop_value(
      "'{images[images %in% masks][[1]]}' is among both the images and the masks.",
      i = "Where they share a folder, give the files of each, as from `Sys.glob()`."
    )
  }
  best <- rep(NA_integer_, length(images))
  mask_keys <- name_keys(names(masks), "masks")
  for (image_key in name_keys(names(images), "images")) {
    for (mask_key in mask_keys) {
      found <- match(image_key, mask_key)
      if (sum(!is.na(found)) > sum(!is.na(best))) best <- found
    }
  }
  if (all(is.na(best))) {
    stop_file(
      "No mask has the name of an image.",
      i = "The images are {list_some(names(images))}.",
      i = "The masks are {list_some(names(masks))}."
    )
  }
  spare <- setdiff(seq_along(masks), best)
  data.frame(
    image = c(unname(images), rep(NA, length(spare))), mask = unname(masks)[c(best, spare)]
  )
}

# Paths, named by the part that lies within their common folder.
files_to_pair <- function(x, arg) {
  if (!is.character(x) || anyNA(x)) stop_argument(x, arg, "a folder, or a vector of files")
  is_folder <- length(x) == 1L && (dir.exists(x) || !file.exists(x))
  files <- as.character(if (is_folder) get_image_files(x) else x)
  if (length(files) == 0L) stop_file("There are no {arg} in {quote_or(x, 'the vector given')}.")
  names <- comparable(files)
  root <- dirname(names[[1]])
  while (!all(startsWith(names, paste0(root, "/"))) && root != dirname(root)) root <- dirname(root)
  within <- startsWith(names, paste0(root, "/"))
  stats::setNames(files, substring(names, ifelse(within, nchar(root) + 2L, 1L)))
}

# Ways to name the files, from their whole stems to stems without the words that most of them share.
name_keys <- function(names, arg) {
  stems <- sub("(.)[.][^./]+$", "\\1", names)
  again <- stems[duplicated(stems)]
  if (length(again) > 0L) {
    stop_file("Among the {arg}, {list_some(names[stems == again[[1]]])} have one name.")
  }
  folders <- sub("[^/]*$", "", stems)
  keys <- Reduce(
    without_common, rep("[-_. ]*\\p{L}[\\p{L}0-9]*$", 3L), basename(stems), accumulate = TRUE
  )
  keys <- c(keys, lapply(keys, without_common, "^\\p{L}+[-_. ]*"))
  keys <- unique(lapply(keys, function(key) paste0(folders, key)))
  keys <- c(keys, lapply(keys, tolower))
  Filter(function(key) anyDuplicated(key) == 0L && all(nzchar(key)), keys)
}

without_common <- function(stems, pattern) {
  place <- regexpr(pattern, stems, perl = TRUE)
  words <- substring(stems, place, place + attr(place, "match.length") - 1L)
  common <- words == words[[which.max(tabulate(match(words, words)))]]
  if (mean(common) > 0.5) stems[common] <- sub(pattern, "", stems[common], perl = TRUE)
  stems
}
