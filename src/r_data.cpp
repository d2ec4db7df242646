#include <unistd.h>

#include <Rcpp/Lightest>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/machine.h"
#include "base/memory.h"
#include "base/threads.h"
#include "data/dataset.h"
#include "data/decode.h"
#include "data/epoch.h"
#include "data/png_codec.h"
#include "data/sample_cache.h"
#include "data/street_scene.h"
#include "data/transforms.h"
#include "r_errors.h"
#include "r_handle.h"
#include "runtime/budget.h"

// R has checked the lists that arrive here: see R/data-transforms.R and R/data-loader.R.
namespace {

namespace data = lt::data;
using lt::glue::guarded;

std::string path_at(SEXP paths, R_xlen_t i) { return Rf_translateChar(STRING_ELT(paths, i)); }

template <typename T>
T field(const Rcpp::List& list, const char* name) {
  return Rcpp::as<T>(list[name]);
}

data::Size as_size(SEXP x) {
  const auto sides = Rcpp::as<std::vector<int>>(x);
  return {sides.at(0), sides.at(1)};
}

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
          .max_rotate = field<double>(list, "max_rotate"),
          .min_zoom = field<double>(list, "min_zoom"),
          .max_zoom = field<double>(list, "max_zoom"),
          .max_lighting = field<double>(list, "max_lighting"),
          .max_warp = field<double>(list, "max_warp"),
          .p_affine = field<double>(list, "p_affine"),
          .p_lighting = field<double>(list, "p_lighting"),
          .min_scale = field<double>(list, "min_scale")};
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
  if (list.containsElementNamed("normalize")) {
    const auto stats = field<Rcpp::List>(list, "normalize");
    for (int c = 0; c < data::kChannels; ++c) {
      transforms.mean.at(c) = field<std::vector<double>>(stats, "mean").at(c);
      transforms.deviation.at(c) = field<std::vector<double>>(stats, "std").at(c);
    }
  }
  return transforms;
}

data::Labels as_labels(const Rcpp::List& list) {
  const auto void_ids = field<std::vector<int>>(list, "void");
  const auto padding = field<std::vector<int>>(list, "padding");
  return {.classes = field<int>(list, "classes"),
          .void_ids = {void_ids.begin(), void_ids.end()},
          .padding_id = padding.empty() ? std::nullopt : std::optional<std::int64_t>(padding[0])};
}

struct OwnedEpoch {
  explicit OwnedEpoch(data::EpochPlan plan) : epoch(std::move(plan)) {}

  data::Epoch epoch;
  pid_t process = getpid();
};

SEXP epoch_tag() { return Rf_install("lazytorch_epoch"); }

// Null once the pointer has been closed or serialized, and in a forked child, which inherits the
// epoch's memory and locks but none of its threads.
OwnedEpoch* live_epoch(SEXP pointer) {
  if (TYPEOF(pointer) != EXTPTRSXP || R_ExternalPtrTag(pointer) != epoch_tag()) return nullptr;
  auto* owned = static_cast<OwnedEpoch*>(R_ExternalPtrAddr(pointer));
  return owned != nullptr && owned->process == getpid() ? owned : nullptr;
}

void close_epoch(SEXP pointer) {
  const std::unique_ptr<OwnedEpoch> owned(live_epoch(pointer));
  if (owned) R_ClearExternalPtr(pointer);
}

SEXP adopt_images(const std::shared_ptr<void>& bytes, std::int64_t count, data::Size size,
                  lt::Device device = lt::Device::cpu) {
  return lt::glue::adopt(bytes, {count, data::kChannels, size.height, size.width},
                         lt::DType::float32, true, 0, device);
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP native_open_epoch(const Rcpp::List& plan, double key, bool caches) {
  return guarded([&]() -> SEXP {
    const lt::Device device = lt::device_named(field<std::string>(plan, "device"));
    // A quarter of the room, and each computation then takes back what it needs.
    const std::int64_t held = lt::held_bytes(lt::Device::cpu);
    std::int64_t budget = lt::default_budget(lt::Device::cpu);
    if (device == lt::Device::cpu) budget = std::min(budget, lt::memory_budget(device));
    data::renew_sample_cache(caches ? (budget - held) / 4 : 0);
    SEXP images = plan["images"];
    SEXP masks = plan["masks"];
    std::vector<data::Item> items;
    items.reserve(Rf_xlength(images));
    for (R_xlen_t i = 0; i < Rf_xlength(images); ++i) {
      items.push_back({path_at(images, i), path_at(masks, i)});
    }
    const Rcpp::RObject pointer = R_MakeExternalPtr(nullptr, epoch_tag(), R_NilValue);
    // Also when R exits, so that no worker outlives the library.
    R_RegisterCFinalizerEx(pointer, close_epoch, TRUE);
    auto owned = std::make_unique<OwnedEpoch>(
        data::EpochPlan{.items = std::move(items),
                        .labels = as_labels(field<Rcpp::List>(plan, "labels")),
                        .transforms = as_transforms(field<Rcpp::List>(plan, "transforms")),
                        .batch_size = field<std::size_t>(plan, "bs"),
                        .batches = field<std::size_t>(plan, "batches"),
                        .shuffle = field<bool>(plan, "shuffle"),
                        .augment = field<bool>(plan, "training"),
                        .key = static_cast<std::uint64_t>(key),
                        .device = device});
    R_SetExternalPtrAddr(pointer, owned.release());
    return pointer;
  });
}

// [[Rcpp::export(rng = false)]]
bool native_epoch_is_open(SEXP pointer) { return live_epoch(pointer) != nullptr; }

// [[Rcpp::export(rng = false)]]
void native_close_epoch(SEXP pointer) { close_epoch(pointer); }

// `threads` is 0 for the package's setting.
// [[Rcpp::export(rng = false)]]
Rcpp::List native_take_batch(SEXP pointer, int index, int ahead, int threads) {
  return guarded([&] {
    std::optional<data::Batch> batch;
    lt::Device device = lt::Device::cpu;
    while (!batch) {
      // R may run other code in here, so the epoch is looked up afresh.
      Rcpp::checkUserInterrupt();
      OwnedEpoch* owned = live_epoch(pointer);
      if (owned == nullptr) lt::fail(lt::ErrorKind::value, "This epoch has been closed.");
      device = owned->epoch.device();
      owned->epoch.request(index, ahead, threads > 0 ? threads : lt::thread_count());
      batch = owned->epoch.take(index, std::chrono::milliseconds(50));
    }
    const auto count = static_cast<std::int64_t>(batch->samples);
    const data::Size size = batch->size;
    const Rcpp::RObject images = adopt_images(batch->images, count, size, device);
    const Rcpp::RObject masks = lt::glue::adopt(batch->masks, {count, size.height, size.width},
                                                lt::DType::int64, false, 0, device);
    return Rcpp::List::create(images, masks);
  });
}

// A batch of one whole image, and the file's height and width.
// [[Rcpp::export(rng = false)]]
Rcpp::List native_read_image(SEXP path, const Rcpp::List& transform_list) {
  return guarded([&] {
    const data::Transforms transforms = as_transforms(transform_list);
    const data::Image image = data::read_image(path_at(path, 0));
    const data::Size file = data::size_of(image);
    const data::View view = data::prediction_view(transforms, file);
    const data::Size size = view.geometry.output;
    const auto bytes = lt::allocate_bytes(size.pixels() * data::kChannels * sizeof(float));
    data::render(image, view, transforms, static_cast<float*>(bytes.get()));
    const Rcpp::RObject batch = adopt_images(bytes, 1, size);
    return Rcpp::List::create(batch, std::vector{file.height, file.width});
  });
}

// [[Rcpp::export(rng = false)]]
SEXP native_read_mask(SEXP path, const Rcpp::List& labels) {
  return guarded([&] {
    const data::Mask mask = data::read_checked_mask(path_at(path, 0), as_labels(labels));
    const data::Size size = mask.size();
    const auto bytes = lt::allocate_bytes(size.pixels() * sizeof(std::int64_t));
    std::copy_n(mask.row(0), size.pixels(), static_cast<std::int64_t*>(bytes.get()));
    return lt::glue::adopt(bytes, {size.height, size.width}, lt::DType::int64, false, -1);
  });
}

// [[Rcpp::export(rng = false)]]
std::vector<std::string> native_scene_codes() {
  return {data::kSceneCodes.begin(), data::kSceneCodes.end()};
}

// [[Rcpp::export(rng = false)]]
void native_write_scene(SEXP image_path, SEXP mask_path, SEXP sides, double key) {
  guarded([&] {
    const data::Size size = as_size(sides);
    const data::Scene scene =
        data::draw_street_scene(size, lt::RandomStream(static_cast<std::uint64_t>(key)));
    data::write_png(path_at(image_path, 0), size, scene.rgb);
    data::write_png(path_at(mask_path, 0), size, scene.ids);
  });
}
