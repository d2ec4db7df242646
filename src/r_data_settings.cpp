#include <optional>

#include "r_data.h"

namespace lt::glue {
namespace {

data::PadMode as_pad_mode(const std::string& name) {
  if (name == "zeros") return data::PadMode::zeros;
  return name == "border" ? data::PadMode::border : data::PadMode::reflection;
}

data::ResizeMethod as_resize_method(const std::string& name) {
  if (name == "pad") return data::ResizeMethod::pad;
  return name == "squish" ? data::ResizeMethod::squish : data::ResizeMethod::crop;
}

data::Augmentation as_augmentation(const Rcpp::List& list) {
  SEXP size = list["size"];
  return {.size = Rf_isNull(size) ? std::nullopt : std::optional(as_size(size)),
          .pad_mode = as_pad_mode(field<std::string>(list, "pad_mode")),
          .do_flip = field<bool>(list, "do_flip"),
          .flip_vert = field<bool>(list, "flip_vert"),
          .batch = field<bool>(list, "batch"),
          .nearest = field<std::string>(list, "mode") == "nearest",
          .max_rotate = field<double>(list, "max_rotate"),
          .min_zoom = field<double>(list, "min_zoom"),
          .max_zoom = field<double>(list, "max_zoom"),
          .max_lighting = field<double>(list, "max_lighting"),
          .max_warp = field<double>(list, "max_warp"),
          .p_affine = field<double>(list, "p_affine"),
          .p_lighting = field<double>(list, "p_lighting"),
          .min_scale = field<double>(list, "min_scale")};
}

data::Pages as_pages(SEXP pages) {
  if (Rf_isNull(pages)) return {};
  if (Rf_isString(pages)) return {.numbers = {}, .all = true};
  auto numbers = Rcpp::as<std::vector<int>>(pages);
  for (int& number : numbers) --number;
  return {.numbers = numbers};
}

data::IdTable as_id_table(const Rcpp::List& list, const char* values, const char* ids) {
  const auto from = field<std::vector<int>>(list, values);
  const auto to = field<std::vector<int>>(list, ids);
  data::IdTable table;
  for (std::size_t i = 0; i < from.size(); ++i) table[from[i]] = to.at(i);
  return table;
}

data::Source source_at(SEXP sources, R_xlen_t i) {
  if (Rf_isString(sources)) return {path_at(sources, i), {}};
  return as_source(VECTOR_ELT(sources, i), path_at(Rf_getAttrib(sources, R_NamesSymbol), i));
}

}  // namespace

std::string path_at(SEXP paths, R_xlen_t i) { return Rf_translateChar(STRING_ELT(paths, i)); }

data::Size as_size(SEXP sides) {
  const auto lengths = Rcpp::as<std::vector<int>>(sides);
  return {lengths.at(0), lengths.at(1)};
}

data::Source as_source(SEXP x, const std::string& name) {
  if (Rf_isString(x)) return {path_at(x, 0), {}};
  SEXP dim = Rf_getAttrib(x, R_DimSymbol);
  data::HeldArray array;
  array.size = as_size(dim);
  array.channels = Rf_length(dim) > 2 ? INTEGER(dim)[2] : 1;
  if (TYPEOF(x) == RAWSXP) {
    array.values = static_cast<const std::uint8_t*>(DATAPTR_RO(x));
  } else if (TYPEOF(x) == REALSXP) {
    array.values = REAL_RO(x);
  } else {
    array.values = INTEGER_RO(x);
  }
  return {name, array};
}

std::vector<data::Item> as_items(SEXP images, SEXP masks) {
  std::vector<data::Item> items;
  items.reserve(Rf_xlength(images));
  for (R_xlen_t i = 0; i < Rf_xlength(images); ++i) {
    items.push_back({source_at(images, i),
                     Rf_isNull(masks) ? std::nullopt : std::optional(source_at(masks, i))});
  }
  return items;
}

data::ImageSettings as_image_settings(const Rcpp::List& list) {
  SEXP channels = list["channels"];
  const auto number = [&](const char* name) -> std::optional<double> {
    if (!list.containsElementNamed(name) || Rf_isNull(list[name])) return std::nullopt;
    return field<double>(list, name);
  };
  return {.channels = Rf_isNull(channels) ? 0 : Rf_asInteger(channels),
          .pages = as_pages(list["pages"]),
          .no_data = number("no_data"),
          .full = number("divisor")};
}

data::Labels as_labels(const Rcpp::List& list) {
  const auto padding = field<std::vector<int>>(list, "padding");
  return {.classes = field<int>(list, "classes"),
          .class_ids = as_id_table(list, "values", "ids"),
          .void_ids = as_id_table(list, "void_values", "void_ids"),
          .by_colour = field<bool>(list, "by_colour"),
          .padding_id = padding.empty() ? std::nullopt : std::optional(padding[0]),
          .pages = as_pages(list["pages"])};
}

data::Transforms as_transforms(const Rcpp::List& list) {
  data::Transforms transforms;
  if (list.containsElementNamed("resize")) {
    const auto resize = field<Rcpp::List>(list, "resize");
    transforms.resize = {as_size(resize["size"]),
                         as_resize_method(field<std::string>(resize, "method")),
                         as_pad_mode(field<std::string>(resize, "pad_mode"))};
  }
  if (list.containsElementNamed("augment")) {
    transforms.augmentation = as_augmentation(field<Rcpp::List>(list, "augment"));
  }
  if (list.containsElementNamed("crop")) {
    const auto crop = field<Rcpp::List>(list, "crop");
    transforms.crop = {as_size(crop["size"]), as_pad_mode(field<std::string>(crop, "pad_mode"))};
  }
  if (list.containsElementNamed("dihedral")) {
    transforms.p_dihedral = field<double>(field<Rcpp::List>(list, "dihedral"), "p");
  }
  if (list.containsElementNamed("saturation")) {
    const auto saturation = field<Rcpp::List>(list, "saturation");
    transforms.p_saturation = field<double>(saturation, "p");
    transforms.max_saturation = field<double>(saturation, "max_lighting");
  }
  if (list.containsElementNamed("normalize")) {
    const auto stats = field<Rcpp::List>(list, "normalize");
    transforms.mean = field<std::vector<double>>(stats, "mean");
    transforms.deviation = field<std::vector<double>>(stats, "std");
  }
  return transforms;
}

Rcpp::List as_list(const data::MaskNotes& notes) {
  return Rcpp::List::create(Rcpp::Named("binary") = notes.binary,
                            Rcpp::Named("unlabelled") = notes.unlabelled);
}

}  // namespace lt::glue
