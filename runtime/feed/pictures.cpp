#include "runtime/feed/pictures.h"

#include <algorithm>
#include <cmath>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/package/size_rule.h"
#include "runtime/feed/fitting.h"
#include "runtime/feed/shapes.h"

namespace mlpk::feed {
namespace {

using manifest::Port;
using media::Picture;
using spec::ImageLayout;
using spec::Preprocessing;

struct Geometry {
  int64_t width = 0;
  int64_t height = 0;
  int64_t channels = 1;
  ImageLayout layout = ImageLayout::Nchw;
  bool is_bgr = false;

  // Where the tensor has a pixel's channel, which is counted in the model's order.
  int64_t index(int64_t pixel, int64_t channel) const {
    return layout == ImageLayout::Nchw ? channel * width * height + pixel : pixel * channels + channel;
  }
  int64_t picture_channel(int64_t channel) const {
    return is_bgr && channels >= 3 && channel < 3 ? 2 - channel : channel;
  }
};

[[noreturn]] void refuse_layouts(const Port& port) {
  fail("{}, whose channels may come first or last\n  say which with --layout nchw or --layout nhwc",
       typed_name(port));
}

// A vector holds the picture as it is, or else a square one.
Geometry flat_geometry(const Picture& picture, const Port& port, const Preprocessing& choices,
                       const std::string& origin) {
  const int64_t size = port.max_shape.back();
  std::vector<Geometry> ways;
  for (const int64_t channels : {1, 3}) ways.push_back({picture.width(), picture.height(), channels});
  for (const int64_t channels : {1, 3}) {
    const int64_t side = std::llround(std::sqrt(static_cast<double>(size) / static_cast<double>(channels)));
    ways.push_back({side, side, channels});
  }
  for (Geometry& way : ways) {
    if (way.width * way.height * way.channels != size) continue;
    if (way.channels > 1 && !choices.layout) refuse_layouts(port);
    way.layout = choices.layout.value_or(ImageLayout::Nchw);
    return way;
  }
  fail(
      "{} is a picture of {}x{}, but the input {}, which holds neither that nor a square one\n"
      "  resize it first, or give the input as a .npy file",
      origin, picture.width(), picture.height(), typed_name(port));
}

// Free sizes stay as near to the picture's own, and to its proportions, as their ranges and rules allow.
Geometry plane_geometry(const Picture& picture, const manifest::Function& function, const Port& port,
                        const ImageAxes& axes) {
  const SizeRange widths = range_of(function, port, axes.width);
  const SizeRange heights = range_of(function, port, axes.height);
  const auto width = static_cast<double>(picture.width());
  const auto height = static_cast<double>(picture.height());
  double factor =
      std::max({1.0, static_cast<double>(widths.min) / width, static_cast<double>(heights.min) / height});
  factor =
      std::min({factor, static_cast<double>(widths.max) / width, static_cast<double>(heights.max) / height});
  const auto within = [](double size, SizeRange range) {
    return std::max<int64_t>({std::min<int64_t>(std::llround(size), range.max), range.min, 1});
  };
  Geometry geometry{within(width * factor, widths), within(height * factor, heights),
                    axes.channels ? port.max_shape[*axes.channels] : 1, axes.layout};
  for (const auto& [axis, size] :
       {std::pair(axes.width, &geometry.width), std::pair(axes.height, &geometry.height)}) {
    const auto* name = std::get_if<std::string>(&port.shape[axis]);
    if (const auto* dimension = name != nullptr ? find_named(function.free_dims, *name) : nullptr)
      *size = nearest_working(*dimension, *size);
  }
  if (port.shape[axes.width] == port.shape[axes.height])
    geometry.width = geometry.height = std::min(geometry.width, geometry.height);
  return geometry;
}

bool has_formula(const Preprocessing& choices) {
  return choices.scale || !choices.mean.empty() || !choices.std.empty();
}

// An 8-bit input that spans 0..1, -1..1 or 0..255 was quantised from pixels, each of which has its own step.
void check_spans_pixels(const Port& port, const manifest::Quantization& quantization) {
  const double low =
      static_cast<double>(min_value(port.dtype) - quantization.zero_point) * quantization.scale;
  const double high = low + 255 * quantization.scale;
  for (const auto& [black, white] : {std::pair(0, 1), std::pair(-1, 1), std::pair(0, 255)}) {
    if (std::max(std::abs(low - black), std::abs(high - white)) <= 0.01 * (white - black)) return;
  }
  fail(
      "the input {} is quantised for {:.4g}..{:.4g}, which does not say how pixels were scaled\n"
      "  give --scale, --mean and --std as in training; ImageNet's usual ones are\n"
      "  --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225",
      quote(port.name), low, high);
}

double for_channel(const std::vector<double>& numbers, int64_t channel, double otherwise) {
  return numbers.empty() ? otherwise : numbers[numbers.size() == 1 ? 0 : channel];
}

// As float64, in the model's order.
Tensor normalised(const Picture& picture, const Geometry& geometry, const Preprocessing& choices) {
  Tensor reals = Tensor::zeros(DType::F64, {picture.pixels.size()});
  const double level = static_cast<double>(picture.white()) / 255;
  for (int64_t channel = 0; channel < geometry.channels; ++channel) {
    const double mean = for_channel(choices.mean, channel, 0);
    const double deviation = for_channel(choices.std, channel, 1);
    for (int64_t pixel = 0; pixel < geometry.width * geometry.height; ++pixel) {
      const int64_t at = pixel * geometry.channels + geometry.picture_channel(channel);
      const double value =
          picture.with_samples([at](const auto* samples) { return static_cast<double>(samples[at]); });
      reals.mutable_data<double>()[geometry.index(pixel, channel)] =
          (value / level * choices.scale.value_or(1) - mean) / deviation;
    }
  }
  return reals;
}

// Fills in the choices that were made for the user.
Tensor values_of(const Picture& picture, const Geometry& geometry, const Port& port, Preprocessing& choices,
                 const std::string& origin, const Notes& note) {
  Port integers = port;
  integers.quantization.reset();
  Tensor values;
  if (port.quantization && byte_size(port.dtype) == 1 && !has_formula(choices)) {
    check_spans_pixels(port, *port.quantization);
    values = normalised(picture, geometry, {.mean = {static_cast<double>(-min_value(port.dtype))}});
  } else if (is_float(port.dtype) || port.quantization) {
    choices.scale = scale_of(choices);
    return from_reals(normalised(picture, geometry, choices), port, origin, note);
  } else if (!has_formula(choices) && port.dtype == DType::I8) {
    fail("the input {}, which cannot hold pixels of 0..255\n  give --mean 128 to shift them",
         typed_name(port));
  } else {
    const bool keeps_depth =
        !has_formula(choices) && std::cmp_greater_equal(max_value(port.dtype), picture.white());
    values = normalised(
        picture, geometry,
        keeps_depth ? Preprocessing{.scale = static_cast<double>(picture.white()) / 255} : choices);
  }
  for (int64_t i = 0; i < values.size(); ++i) values.set_double(i, std::round(values.as_double(i)));
  return from_reals(values, integers, origin, note);
}

std::string_view colours(int64_t channels, bool is_bgr = false) {
  if (channels == 1) return "grey";
  return std::string_view(is_bgr ? "BGRA" : "RGBA").substr(0, channels);
}

// The usual range that holds the values, give or take a model's overshoot; or else their own.
std::pair<double, double> black_and_white(const Tensor& values) {
  double low = INFINITY;
  double high = -INFINITY;
  for (int64_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values.as_double(i))) continue;
    low = std::min(low, values.as_double(i));
    high = std::max(high, values.as_double(i));
  }
  if (values.dtype() == DType::Bool) return {0, 1};
  if (!is_float(values.dtype()))
    return low >= 0 && high <= 255 ? std::pair(0.0, 255.0) : std::pair(low, high + (low == high ? 1 : 0));
  if (low >= -0.25 && high <= 1.25) return {0, 1};
  if (low >= -1.25 && high <= 1.25) return {-1, 1};
  if (low >= -high / 4 && high > 16 && high <= 320) return {0, 255};
  return {low, low == high ? low + 1 : high};
}

}  // namespace

Tensor picture_input(const Given& given, const manifest::Function& function, const Port& port,
                     const Preprocessing& choices, const Notes& note) {
  const Picture original{given.stored.tensor};
  const std::vector<ImageAxes> ways = image_axes(port, choices.layout);
  if (ways.empty()) {
    fail("{} is a picture, but the input {}, which cannot hold one{}\n  pictures have 1, 3 or 4 channels",
         given.origin, typed_name(port),
         choices.layout ? fmt::format(" as {}", value::key_of(*choices.layout)) : "");
  }
  // Made smaller here, it would have other proportions when the package crops or pads it.
  if (port.picture && std::max(original.width(), original.height()) > kMaxPictureSide)
    fail("{} is {}x{}, but the input {} takes at most {} pixels a side\n  make it smaller", given.origin,
         original.width(), original.height(), quote(port.name), kMaxPictureSide);
  if (ways.size() > 1) refuse_layouts(port);
  check_preprocessing(choices, port);
  const ImageAxes& axes = ways[0];
  Geometry geometry = axes.is_flat() ? flat_geometry(original, port, choices, given.origin)
                                     : plane_geometry(original, function, port, axes);
  geometry.is_bgr = choices.channel_order == spec::ChannelOrder::Bgr;
  if (std::cmp_greater(std::max(choices.mean.size(), choices.std.size()), geometry.channels))
    fail("--mean or --std has several numbers, but the input {}, which is grey", typed_name(port));

  Extents shape(port.shape.size(), 1);
  if (axes.channels) shape[*axes.channels] = geometry.channels;
  shape[axes.height] = geometry.height;
  shape[axes.width] = axes.is_flat() ? port.max_shape.back() : geometry.width;
  if (!fits(shape, port))
    fail("{} is one picture, but the input {}, which holds several\n  give them as a .npy file", given.origin,
         typed_name(port));

  if (geometry.channels < 4 && media::has_transparency(original))
    note(fmt::format("{} has transparent pixels, which count with the colour that they hide", given.origin));
  const Picture coloured = media::with_channels(original, geometry.channels);
  const Picture picture = media::resized(coloured, geometry.width, geometry.height, choices);
  if (port.picture && picture.pixels.dtype() == DType::U8 && picture.pixels.size() == coloured.pixels.size())
    return picture.pixels;
  Preprocessing applied{.scale = choices.scale, .mean = choices.mean, .std = choices.std};
  const Tensor result = values_of(picture, geometry, port, applied, given.origin, note).reshaped(shape);
  if (picture.width() * original.height() != original.width() * picture.height())
    applied.resize = choices.resize.value_or(spec::Resize::Stretch);
  applied = overridden(applied, {.shortest_edge = choices.shortest_edge});
  const std::string flags = preprocessing_text(applied);
  note(fmt::format("{} ({}x{} {}) becomes {} ({}x{} {}){}", given.origin, original.width(), original.height(),
                   colours(original.channels()), describe(result), geometry.width, geometry.height,
                   colours(geometry.channels, geometry.is_bgr), flags.empty() ? "" : " with " + flags));
  return result;
}

Tensor pixel_table(const Port& port, Preprocessing choices, int64_t channels, const Notes& note) {
  constexpr int64_t kLevels = 256;
  Picture ramp = Picture::blank(DType::U8, kLevels, 1, channels, "a table");
  for (int64_t i = 0; i < ramp.pixels.size(); ++i) ramp.pixels.set_int(i, i / channels);
  return values_of(ramp, {kLevels, 1, channels}, port, choices, "a picture with every level", note)
      .reshaped({channels, kLevels});
}

Picture output_picture(const Tensor& output, const Port& port, const Preprocessing& choices,
                       const Notes& note) {
  Port actual{.name = port.name,
              .dtype = DType::U8,
              .shape = {output.shape().begin(), output.shape().end()},
              .max_shape = output.shape()};
  std::vector<ImageAxes> ways = image_axes(actual, std::nullopt);
  if (ways.size() > 1) ways = image_axes(actual, choices.layout);
  actual.dtype = output.dtype();
  if (ways.size() > 1) refuse_layouts(actual);
  if (ways.empty() || ways[0].is_flat() || output.size() == 0)
    fail("the output {}, which is not a picture of 1, 3 or 4 channels\n  give -o a .npz, .csv or .json file",
         typed_name(actual));
  const ImageAxes& axes = ways[0];
  const Geometry geometry{output.shape()[axes.width], output.shape()[axes.height],
                          axes.channels ? output.shape()[*axes.channels] : 1, axes.layout,
                          choices.channel_order == spec::ChannelOrder::Bgr};
  Picture picture = Picture::blank(DType::U8, geometry.width, geometry.height, geometry.channels,
                                   "the output " + quote(port.name));
  if (picture.pixels.size() != output.size()) {
    fail("the output {}, which is {} pictures\n  give -o a .npz file", typed_name(actual),
         output.size() / picture.pixels.size());
  }

  const Tensor values = port.quantization ? dequantize(output, *port.quantization) : output;
  const auto [black, white] = black_and_white(values);
  for (int64_t pixel = 0; pixel < geometry.width * geometry.height; ++pixel) {
    for (int64_t channel = 0; channel < geometry.channels; ++channel) {
      const double share = (values.as_double(geometry.index(pixel, channel)) - black) / (white - black);
      picture.pixels.set_double(pixel * geometry.channels + geometry.picture_channel(channel),
                                std::round(255 * share));
    }
  }
  note(fmt::format("{} becomes a picture ({}x{} {}) in which {:.6g} is black and {:.6g} is white",
                   quote(port.name), geometry.width, geometry.height, colours(geometry.channels), black,
                   white));
  return picture;
}

}  // namespace mlpk::feed
