#pragma once

#include <Rcpp/Lightest>
#include <string>
#include <vector>

#include "data/dataset.h"
#include "data/transforms.h"

// The lists that describe a data set, as the core's types. R has checked them: see R/data-*.R.
namespace lt::glue {

template <typename T>
T field(const Rcpp::List& list, const char* name) {
  return Rcpp::as<T>(list[name]);
}

std::string path_at(SEXP paths, R_xlen_t i);
data::Size as_size(SEXP sides);

// A path, or an array, which must outlive the result. `name` is what errors call an array.
data::Source as_source(SEXP x, const std::string& name);
// `images` and `masks` are paths, or named lists of sources. `masks` may be NULL.
std::vector<data::Item> as_items(SEXP images, SEXP masks);

data::ImageSettings as_image_settings(const Rcpp::List& list);
data::Labels as_labels(const Rcpp::List& list);
data::Transforms as_transforms(const Rcpp::List& list);

Rcpp::List as_list(const data::MaskNotes& notes);

}  // namespace lt::glue
