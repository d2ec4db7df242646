#include "data/band_reader.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"

namespace lt::data {

BandReader::BandReader(Load load, Size size, std::string name, ImageSettings settings,
                       Transforms transforms, std::size_t piece_bytes)
    : load_(std::move(load)),
      size_(size),
      name_(std::move(name)),
      settings_(std::move(settings)),
      transforms_(std::move(transforms)),
      view_(prediction_view(transforms_, size)),
      piece_rows_(static_cast<int>(std::min<std::size_t>(
          piece_bytes / (sizeof(float) * Size{size.width, settings_.channels}.pixels()),
          size.height))),
      gaps_(size.height) {}

Picture BandReader::piece(int top, int rows) {
  if (!whole_) {
    Picture loaded = load_(top, rows);
    if (loaded.size() == Size{rows, size_.width}) return loaded;
    if (loaded.size() != size_) fail(ErrorKind::file, "'{}' changed while it was read.", name_);
    whole_ = std::move(loaded);
  }
  Picture cut(whole_->layout(), top, rows);
  std::copy_n(whole_->row<std::byte>(top), cut.bytes(), cut.row<std::byte>(0));
  return cut;
}

void BandReader::render(int top, int rows, float* out) {
  const Size model = model_size();
  const double scale = static_cast<double>(size_.height) / model.height;
  // What the filter reads beyond a row's own pixels.
  const int margin = static_cast<int>(std::ceil(scale)) + 2;
  const int step = std::max(1, static_cast<int>(piece_rows_ / scale));
  for (int first = top; first < top + rows; first += step) {
    const int count = std::min(step, top + rows - first);
    const int from = std::max(static_cast<int>(first * scale) - margin, 0);
    const int to = std::min(static_cast<int>((first + count) * scale) + margin, size_.height);
    const Picture image = as_image(piece(from, to - from), settings_, name_);
    for (int y = 0; image.layout().type == SampleType::float32 && y < to - from; ++y) {
      for (int x = 0; x < size_.width; ++x) {
        if (!is_missing(image, Size{y, size_.width}.pixels() + x)) continue;
        gaps_[from + y].resize(size_.width);
        gaps_[from + y][x] = true;
      }
    }
    View view = view_;
    view.geometry.output.height = count;
    view.geometry.window.top = first * scale - from;
    view.geometry.window.height = count * scale;
    data::render(image, view, transforms_,
                 out + Size{first - top, model.width}.pixels() * settings_.channels);
  }
}

std::vector<bool> BandReader::missing(int top, int rows) {
  std::vector<bool> found;
  for (int y = 0; y < rows; ++y) {
    const std::vector<bool> row = std::exchange(gaps_.at(top + y), {});
    if (row.empty()) continue;
    found.resize(Size{rows, size_.width}.pixels());
    std::copy(row.begin(), row.end(), found.begin() + std::ptrdiff_t{y} * size_.width);
  }
  return found;
}

}  // namespace lt::data
