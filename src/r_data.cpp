#include "r_data.h"

#include <algorithm>

#include "base/memory.h"
#include "base/threads.h"
#include "data/png_codec.h"
#include "data/street_scene.h"
#include "data/survey.h"
#include "r_errors.h"
#include "r_handle.h"

namespace {

namespace data = lt::data;
namespace glue = lt::glue;
using glue::guarded;
using Rcpp::Named;

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP native_read_image(SEXP path, const Rcpp::List& settings) {
  return guarded([&] {
    data::Picture picture = data::read_picture(glue::as_source(path, ""), "image",
                                               glue::as_image_settings(settings).pages);
    const data::Size size = picture.size();
    const int channels = data::channels_of(picture.layout());
    const auto bytes = lt::allocate_bytes(size.pixels() * channels * sizeof(float));
    data::copy_scaled(std::move(picture), static_cast<float*>(bytes.get()));
    return glue::adopt(bytes, {1, channels, size.height, size.width}, lt::DType::float32, true, 0);
  });
}

// [[Rcpp::export(rng = false)]]
Rcpp::List native_read_mask(SEXP path, const Rcpp::List& label_list) {
  return guarded([&] {
    const data::Source source = glue::as_source(path, "");
    const data::Labels labels = glue::as_labels(label_list);
    data::MaskNotes notes;
    const data::Mask mask =
        data::as_mask(data::read_picture(source, "mask", labels.pages), labels, source.name, notes);
    const data::Size size = mask.size();
    const auto bytes = lt::allocate_bytes(size.pixels() * sizeof(std::int64_t));
    std::ranges::copy(mask.values(), static_cast<std::int64_t*>(bytes.get()));
    const Rcpp::RObject ids =
        glue::adopt(bytes, {size.height, size.width}, lt::DType::int64, false, -1);
    return Rcpp::List::create(Named("ids") = ids, Named("notes") = glue::as_list(notes));
  });
}

// The channels and the full brightness of the first image in colour, or else of the first that can
// be read. Both are NA if none can.
// [[Rcpp::export(rng = false)]]
std::vector<double> native_probe_images(SEXP images, const Rcpp::List& settings) {
  return guarded([&] {
    const data::Pages pages = glue::as_image_settings(settings).pages;
    std::vector<double> found = {NA_REAL, NA_REAL};
    for (const data::Item& item : glue::as_items(images, R_NilValue)) {
      Rcpp::checkUserInterrupt();
      try {
        const data::Layout layout = data::read_picture(item.image, "image", pages, 0, 0).layout();
        const int channels = data::channels_of(layout);
        if (channels > 1 || ISNAN(found[0])) {
          found = {static_cast<double>(channels), layout.palette.empty() ? layout.full : 255};
        }
        if (channels > 1) break;
      } catch (const lt::Error&) {  // NOLINT(bugprone-empty-catch): its batch reports it
      }
    }
    return found;
  });
}

// [[Rcpp::export(rng = false)]]
Rcpp::List native_survey(SEXP images, SEXP masks, const Rcpp::List& settings,
                         const Rcpp::List& labels) {
  return guarded([&] {
    const auto all = data::survey(glue::as_items(images, masks),
                                  {glue::as_image_settings(settings), glue::as_labels(labels)},
                                  lt::thread_count());
    Rcpp::List results(all.size());
    for (R_xlen_t i = 0; const data::Findings& found : all) {
      const auto& error = found.error;
      results[i++] = Rcpp::List::create(
          Named("error") = std::string(error ? error->what() : ""),
          Named("kind") = std::string(error ? glue::kind_name(error->kind()) : ""),
          Named("image_is_sound") = found.image_is_sound, Named("orientation") = found.orientation,
          Named("height") = found.size.height, Named("width") = found.size.width,
          Named("fingerprint") = fmt::format("{:x}", found.fingerprint),
          Named("counts") = found.counts, Named("means") = found.means,
          Named("squared_deviations") = found.squared_deviations, Named("ids") = found.ids,
          Named("pixels") = found.pixels);
    }
    return results;
  });
}

// [[Rcpp::export(rng = false)]]
std::vector<std::string> native_scene_codes() {
  return {data::kSceneCodes.begin(), data::kSceneCodes.end()};
}

// [[Rcpp::export(rng = false)]]
void native_write_scene(SEXP image_path, SEXP mask_path, SEXP sides, double key) {
  guarded([&] {
    const data::Size size = glue::as_size(sides);
    const data::Scene scene =
        data::draw_street_scene(size, lt::RandomStream(static_cast<std::uint64_t>(key)));
    data::write_png(glue::path_at(image_path, 0), size, scene.rgb);
    data::write_png(glue::path_at(mask_path, 0), size, scene.ids);
  });
}
