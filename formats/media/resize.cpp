// Resizing takes two passes, along the rows and along the columns. Each new pixel is a weighted sum of the
// old ones under a filter, which is widened by the factor of shrinking so that every pixel counts. Weights
// have 22 fractional bits and each pass rounds to whole samples; with those two choices the result is
// Pillow's.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "formats/media/picture.h"

namespace mlpk::media {
namespace {

using spec::Filter;

constexpr int kFractionBits = 22;
constexpr int64_t kOne = int64_t{1} << kFractionBits;

// The part of an axis that is resampled, in pixels of the source.
struct Extent {
  float start;
  float end;
};

double sinc(double x) { return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi); }

double radius(Filter filter) { return filter == Filter::Lanczos ? 3 : (filter == Filter::Bicubic ? 2 : 1); }

double weight(Filter filter, double offset) {
  const double x = std::abs(offset);
  if (x >= radius(filter)) return 0;
  if (filter == Filter::Lanczos) return sinc(x) * sinc(x / 3);
  if (filter == Filter::Bicubic)
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : -0.5 * (((x - 5) * x + 8) * x - 4);
  return 1 - x;
}

// What makes one new pixel.
struct Taps {
  int64_t first = 0;
  std::vector<int64_t> weights;
};

std::vector<Taps> nearest_taps(int64_t from, Extent extent, int64_t to) {
  const double step = static_cast<double>(extent.end - extent.start) / static_cast<double>(to);
  std::vector<Taps> all;
  for (double centre = extent.start + step / 2; std::ssize(all) < to; centre += step)
    all.push_back({std::clamp<int64_t>(static_cast<int64_t>(centre), 0, from - 1), {kOne}});
  return all;
}

std::vector<Taps> taps_of(int64_t from, Extent extent, int64_t to, Filter filter) {
  if (filter == Filter::Nearest) return nearest_taps(from, extent, to);
  const double step = static_cast<double>(extent.end - extent.start) / static_cast<double>(to);
  const double widening = std::max(step, 1.0);
  const double reach = radius(filter) * widening;
  std::vector<Taps> all(to);
  for (int64_t i = 0; i < to; ++i) {
    const double centre = extent.start + (static_cast<double>(i) + 0.5) * step;
    all[i].first = std::max<int64_t>(std::llround(centre - reach), 0);
    const int64_t end = std::min<int64_t>(std::llround(centre + reach), from);
    std::vector<double> weights;
    double sum = 0;
    for (int64_t k = all[i].first; k < end; ++k)
      sum += weights.emplace_back(weight(filter, (static_cast<double>(k) - centre + 0.5) * (1 / widening)));
    for (const double share : weights) all[i].weights.push_back(std::llround(share / sum * kOne));
  }
  return all;
}

// The samples are seen as [runs, the axis, inner].
template <class Sample>
void resample(const Sample* from, const Picture& source, int axis, const std::vector<Taps>& all,
              Picture& result) {
  const int64_t runs = axis == 0 ? 1 : source.height();
  const int64_t inner = source.channels() * (axis == 0 ? source.width() : 1);
  const int64_t run_size = source.pixels.size() / runs;
  const int64_t white = source.white();
  Sample* to = result.pixels.mutable_data<Sample>();
  for (int64_t run = 0; run < runs; ++run, from += run_size) {
    for (const Taps& taps : all) {
      const int64_t* weights = taps.weights.data();
      const int64_t count = std::ssize(taps.weights);
      for (int64_t i = 0; i < inner; ++i) {
        int64_t sum = kOne / 2;
        for (int64_t k = 0; k < count; ++k) sum += from[(taps.first + k) * inner + i] * weights[k];
        *to++ = static_cast<Sample>(std::clamp<int64_t>(sum >> kFractionBits, 0, white));
      }
    }
  }
}

Picture along(const Picture& picture, int axis, Extent extent, int64_t size, Filter filter) {
  const int64_t from = picture.pixels.shape()[axis];
  if (from == size && extent.start == 0 && extent.end == static_cast<float>(size)) return picture;
  Picture result =
      Picture::blank(picture.pixels.dtype(), axis == 1 ? size : picture.width(),
                     axis == 0 ? size : picture.height(), picture.channels(), "the resized picture");
  const std::vector<Taps> taps = taps_of(from, extent, size, filter);
  picture.with_samples([&](const auto* samples) { resample(samples, picture, axis, taps, result); });
  return result;
}

// Colours are weighted by their alpha while they are mixed, so that invisible ones do not bleed.
template <class Sample>
Picture weighted_by_alpha(const Sample* from, const Picture& picture, bool undo) {
  Picture result{Tensor::zeros(picture.pixels.dtype(), picture.pixels.shape())};
  Sample* to = result.pixels.mutable_data<Sample>();
  const int64_t white = picture.white();
  for (int64_t i = 0; i < picture.pixels.size(); ++i) {
    const int64_t alpha = from[i | 3];
    int64_t value = from[i];
    if (i % 4 != 3 && !undo) value = (value * alpha + white / 2) / white;
    if (i % 4 != 3 && undo && alpha > 0) value = std::min(value * white / alpha, white);
    to[i] = static_cast<Sample>(value);
  }
  return result;
}

Picture resample_part(Picture picture, Extent columns, Extent rows, int64_t width, int64_t height,
                      Filter filter) {
  const bool weighs_alpha = filter != Filter::Nearest && has_transparency(picture);
  const auto weigh = [&](bool undo) {
    picture = picture.with_samples([&](const auto* from) { return weighted_by_alpha(from, picture, undo); });
  };
  if (weighs_alpha) weigh(false);
  // The order decides the rounding. Columns go first where they lose over twice as many pixels as rows do.
  if (picture.height() - height > std::max<int64_t>(2 * (picture.width() - width), 0)) {
    picture = along(along(picture, 0, rows, height, filter), 1, columns, width, filter);
  } else {
    picture = along(along(picture, 1, columns, width, filter), 0, rows, height, filter);
  }
  if (weighs_alpha) weigh(true);
  return picture;
}

Extent middle(int64_t size, double kept) {
  const double start = (static_cast<double>(size) - kept) / 2;
  return {static_cast<float>(start), static_cast<float>(start + kept)};
}

int64_t rounded_to_even(double value) { return static_cast<int64_t>(std::nearbyint(value)); }

Picture centred(const Picture& picture, int64_t width, int64_t height) {
  Picture result =
      Picture::blank(picture.pixels.dtype(), width, height, picture.channels(), "the resized picture");
  const int64_t left = rounded_to_even(static_cast<double>(width - picture.width()) / 2);
  const int64_t top = rounded_to_even(static_cast<double>(height - picture.height()) / 2);
  const int64_t size = picture.channels() * byte_size(picture.pixels.dtype());
  for (int64_t y = 0; y < picture.height(); ++y) {
    std::memcpy(result.pixels.mutable_data<std::byte>() + ((top + y) * width + left) * size,
                picture.pixels.data<std::byte>() + y * picture.width() * size, picture.width() * size);
  }
  return result;
}

}  // namespace

Picture resized(const Picture& picture, int64_t width, int64_t height, spec::Resize mode, Filter filter) {
  if (picture.width() == width && picture.height() == height) return picture;
  const auto old_width = static_cast<double>(picture.width());
  const auto old_height = static_cast<double>(picture.height());
  const double ratio = static_cast<double>(width) / static_cast<double>(height);
  const bool is_wider = old_width / old_height > ratio;
  const bool is_taller = old_width / old_height < ratio;
  if (mode == spec::Resize::Pad) {
    const int64_t inner_width =
        is_taller ? rounded_to_even(old_width / old_height * static_cast<double>(height)) : width;
    const int64_t inner_height =
        is_wider ? rounded_to_even(old_height / old_width * static_cast<double>(width)) : height;
    return centred(resized(picture, std::max<int64_t>(inner_width, 1), std::max<int64_t>(inner_height, 1),
                           spec::Resize::Stretch, filter),
                   width, height);
  }
  const bool crops = mode == spec::Resize::Crop;
  return resample_part(picture, middle(picture.width(), crops && is_wider ? ratio * old_height : old_width),
                       middle(picture.height(), crops && is_taller ? old_width / ratio : old_height), width,
                       height, filter);
}

Picture cut_out(const Picture& picture, int64_t shortest_edge, int64_t width, int64_t height, Filter filter) {
  const int64_t least = std::min(picture.width(), picture.height());
  const Picture whole = resized(picture, shortest_edge * picture.width() / least,
                                shortest_edge * picture.height() / least, spec::Resize::Stretch, filter);
  const auto part = [](int64_t size, int64_t kept) {
    const int64_t start = (size - kept) / 2;
    return Extent{static_cast<float>(start), static_cast<float>(start + kept)};
  };
  return resample_part(whole, part(whole.width(), width), part(whole.height(), height), width, height,
                       Filter::Nearest);
}

}  // namespace mlpk::media
