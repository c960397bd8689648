// Resizing takes two passes, along the rows and along the columns. Each new pixel is a weighted sum of the
// old ones. The geometry and the weights are those that a package uses for its own pictures; here the samples
// may also have 16 bits, and alpha.
#include <algorithm>
#include <array>
#include <cstring>

#include "formats/media/picture.h"
#include "packager/prelude/mlpk_taps.h"

namespace mlpk::media {
namespace {

// The samples are seen as [runs, the axis, inner].
template <class Sample>
void resample(const Sample* from, const Picture& source, bool is_vertical, const mlpk_axis& axis,
              Picture& result) {
  using Sum = std::conditional_t<sizeof(Sample) == 1, int32_t, int64_t>;
  const int64_t runs = is_vertical ? 1 : source.height();
  const int64_t inner = source.channels() * (is_vertical ? source.width() : 1);
  const int64_t run_size = source.pixels.size() / runs;
  const int64_t white = source.white();
  Sample* to = result.pixels.mutable_data<Sample>();
  for (int64_t run = 0; run < runs; ++run, from += run_size) {
    for (int64_t pixel = 0; pixel < axis.count; ++pixel) {
      const int32_t* taps = axis.taps + pixel * axis.spacing;
      const int64_t first = taps[0];
      const int64_t count = taps[1];
      for (int64_t i = 0; i < inner; ++i) {
        Sum sum = 1 << (MLPK_TAP_BITS - 1);
        for (int64_t k = 0; k < count; ++k) sum += from[(first + k) * inner + i] * Sum{taps[2 + k]};
        *to++ = static_cast<Sample>(std::clamp<int64_t>(sum >> MLPK_TAP_BITS, 0, white));
      }
    }
  }
}

bool is_scaled(const mlpk_axis& axis) {
  return axis.resized != axis.size || axis.start != 0 || axis.end != static_cast<float>(axis.size);
}

Picture along(const Picture& picture, bool is_vertical, mlpk_axis axis, int64_t filter) {
  if (!is_scaled(axis) && axis.count == axis.size) return picture;
  Picture result =
      Picture::blank(picture.pixels.dtype(), is_vertical ? picture.width() : axis.count,
                     is_vertical ? axis.count : picture.height(), picture.channels(), "the resized picture");
  // A pixel has taps for twice the filter's reach, and five more words.
  std::vector<int32_t> taps(2 * (filter + 1) * (axis.size + axis.count) + 5 * axis.count);
  axis.taps = taps.data();
  mlpk_make_taps(&axis, filter);
  picture.with_samples([&](const auto* samples) { resample(samples, picture, is_vertical, axis, result); });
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

Picture padded(const Picture& picture, int64_t left, int64_t top, int64_t width, int64_t height) {
  Picture result =
      Picture::blank(picture.pixels.dtype(), width, height, picture.channels(), "the resized picture");
  const int64_t size = picture.channels() * byte_size(picture.pixels.dtype());
  for (int64_t y = 0; y < picture.height(); ++y) {
    std::memcpy(result.pixels.mutable_data<std::byte>() + ((top + y) * width + left) * size,
                picture.pixels.data<std::byte>() + y * picture.width() * size, picture.width() * size);
  }
  return result;
}

}  // namespace

Picture resized(Picture picture, int64_t width, int64_t height, const spec::Preprocessing& choices) {
  const auto mode = static_cast<int64_t>(choices.resize.value_or(spec::Resize::Stretch));
  const mlpk_picturing how = {
      .fit = choices.shortest_edge ? int64_t{MLPK_FIT_SHORTEST_EDGE} : mode,
      .shortest_edge = choices.shortest_edge.value_or(0),
      .filter = static_cast<int64_t>(choices.filter.value_or(spec::Filter::Bilinear))};
  const auto whole = [](int64_t from, int64_t to) {
    return mlpk_axis{.size = from, .end = static_cast<float>(from), .resized = to, .count = to};
  };
  std::array axes = {whole(picture.height(), height), whole(picture.width(), width)};
  mlpk_fit_axes(&how, axes.data());
  const auto& [y, x] = axes;
  const bool weighs_alpha =
      how.filter != MLPK_NEAREST && (is_scaled(y) || is_scaled(x)) && has_transparency(picture);
  const auto weigh = [&](bool undo) {
    picture = picture.with_samples([&](const auto* from) { return weighted_by_alpha(from, picture, undo); });
  };
  if (weighs_alpha) weigh(false);
  // The order decides the rounding. Columns go first where they lose over twice as many pixels as rows do.
  if (y.size - y.resized > std::max<int64_t>(2 * (x.size - x.resized), 0)) {
    picture = along(along(picture, true, y, how.filter), false, x, how.filter);
  } else {
    picture = along(along(picture, false, x, how.filter), true, y, how.filter);
  }
  if (weighs_alpha) weigh(true);
  return x.count == width && y.count == height ? picture : padded(picture, x.place, y.place, width, height);
}

}  // namespace mlpk::media
