#include "formats/package/preprocessing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "formats/base/error.h"
#include "formats/base/lists.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"
#include "formats/package/manifest_text.h"
#include "formats/tensor/dtype.h"

namespace mlpk {
namespace {

using manifest::Port;
using spec::ImageLayout;
using spec::Preprocessing;

// 0 for a free dimension.
int64_t fixed_size(const Port& port, int axis) {
  const auto* size = std::get_if<int64_t>(&port.shape[axis]);
  return size != nullptr ? *size : 0;
}

bool counts_channels(int64_t size) { return size == 1 || size == 3 || size == 4; }

// A picture needs more than one pixel each way; else [1,1,257] would pass for one.
bool is_plane(const Port& port, const ImageAxes& axes) {
  return port.max_shape[axes.height] > 1 && port.max_shape[axes.width] > 1;
}

std::string numbers_text(const std::vector<double>& numbers) {
  return fmt::to_string(fmt::join(numbers, ","));
}

// As a fraction where that is how people write it: 1/255, 1/127.5, 16/255.
std::string scale_text(double scale) {
  const double divisor = std::round(2 / scale) / 2;
  if (divisor > 1 && 1 / divisor == scale) return fmt::format("1/{}", divisor);
  const double steps = std::round(scale * 255);
  return scale < 1 && steps / 255 == scale ? fmt::format("{}/255", steps) : numbers_text({scale});
}

void check_per_channel(const std::vector<double>& numbers, std::string_view flag, const Port& port,
                       const std::vector<ImageAxes>& ways) {
  const auto channels = [&](const ImageAxes& axes) {
    return axes.channels ? fixed_size(port, *axes.channels) : 1;
  };
  const auto fits = [&](const ImageAxes& axes) {
    return channels(axes) == std::ssize(numbers) || (axes.is_flat() && numbers.size() == 3);
  };
  if (numbers.size() <= 1 || std::ranges::any_of(ways, fits)) return;
  fail("{} has {} numbers, but the input {}\n  give one for each channel, or one for all", flag,
       numbers.size(), typed_name(port));
}

void check_shortest_edge(const Preprocessing& choices, const Port& port, const ImageAxes& axes) {
  const int64_t edge = choices.shortest_edge.value_or(0);
  const int64_t height = fixed_size(port, axes.height);
  const int64_t width = fixed_size(port, axes.width);
  if (choices.resize)
    fail("--shortest-edge for {} takes the place of --resize\n  give one of them", quote(port.name));
  if (axes.is_flat() || height == 0 || width == 0 || edge < std::max(height, width) ||
      edge > kMaxPictureSide) {
    fail(
        "--shortest-edge is {}, but the input {}\n  it needs a fixed height and width, and a length "
        "from the larger of them to {}",
        edge, typed_name(port), kMaxPictureSide);
  }
}

// Of the choices for every input, those that one input can use. A flat input takes a picture only if no
// other could, since most inputs of that shape are something else.
Preprocessing usable(const Preprocessing& choices, const Port& port, const manifest::Function& function) {
  if (port.picture || port.text) return {};
  const auto takes_planes = [&](const Port& input) {
    const std::vector<ImageAxes> ways = image_axes(input, choices.layout);
    return !ways.empty() && !ways[0].is_flat();
  };
  const bool takes_images = takes_planes(port) || (std::ranges::none_of(function.inputs, takes_planes) &&
                                                   !image_axes(port, choices.layout).empty());
  Preprocessing result = takes_images ? choices : Preprocessing{};
  result.sample_rate = port.shape.empty() ? std::nullopt : choices.sample_rate;
  return result;
}

void record(const Preprocessing& choices, Port& port) {
  if (choices == Preprocessing{}) return;
  const std::optional<int64_t> stated = port.preprocessing ? port.preprocessing->sample_rate : std::nullopt;
  if (stated && choices.sample_rate.value_or(*stated) != *stated) {
    fail("--sample-rate for {} is {}, but the model's rate is {}\n  leave the flag out", quote(port.name),
         choices.sample_rate.value_or(0), *stated);
  }
  port.preprocessing = overridden(port.preprocessing.value_or(Preprocessing{}), choices);
  check_preprocessing(*port.preprocessing, port);
}

}  // namespace

std::vector<ImageAxes> image_axes(const Port& port, std::optional<ImageLayout> layout) {
  const int rank = static_cast<int>(port.shape.size());
  if (rank == 0 || port.dtype == DType::Bool || port.max_shape.size() != port.shape.size()) return {};
  std::vector<ImageAxes> ways;
  const auto consider = [&](const ImageAxes& axes) {
    if (is_plane(port, axes) && (!axes.channels || counts_channels(fixed_size(port, *axes.channels))))
      ways.push_back(axes);
  };
  if (rank >= 3 && layout != ImageLayout::Nhwc)
    consider({rank - 3, rank - 3, rank - 2, rank - 1, ImageLayout::Nchw});
  if (rank >= 3 && layout != ImageLayout::Nchw)
    consider({rank - 3, rank - 1, rank - 3, rank - 2, ImageLayout::Nhwc});
  // In [1,H,W] the first axis may as well count pictures, and then several can be run in batches.
  if (rank == 3 && ways.size() == 1 && ways[0].channels == 0 && fixed_size(port, 0) == 1) ways.clear();
  const bool has_rows = rank == 2 && fixed_size(port, 0) == 0 && fixed_size(port, 1) > 0;
  if (ways.empty() && (rank == 2 || rank == 3) && !has_rows)
    consider({.first = rank - 2, .height = rank - 2, .width = rank - 1});
  if (ways.empty() && rank <= 2 && fixed_size(port, rank - 1) > 1) {
    ways.push_back({.first = rank - 1,
                    .height = rank - 1,
                    .width = rank - 1,
                    .layout = layout.value_or(ImageLayout::Nchw)});
  }
  return ways;
}

bool names_sample_rate(std::string_view name) {
  const std::string key = loose_name(name);
  return key == "sr" || key == "samplerate" || key == "samplingrate";
}

bool concerns_images(const Preprocessing& choices) {
  return choices != Preprocessing{.sample_rate = choices.sample_rate};
}

Preprocessing overridden(Preprocessing base, const Preprocessing& given) {
  if (given.scale) base.scale = given.scale;
  if (!given.mean.empty()) base.mean = given.mean;
  if (!given.std.empty()) base.std = given.std;
  if (given.channel_order) base.channel_order = given.channel_order;
  if (given.layout) base.layout = given.layout;
  if (given.resize || given.shortest_edge) {
    base.resize = given.resize;
    base.shortest_edge = given.shortest_edge;
  }
  if (given.filter) base.filter = given.filter;
  if (given.sample_rate) base.sample_rate = given.sample_rate;
  return base;
}

Preprocessing overridden(Preprocessing base, const PreprocessingByInput& given, const std::string& input) {
  for (const std::string& key : {std::string(kEveryInput), input}) {
    if (given.contains(key)) base = overridden(base, given.at(key));
  }
  return base;
}

void check_preprocessing(const Preprocessing& choices, const Port& port) {
  const std::string input = quote(port.name);
  if (choices.scale == 0.0) fail("--scale for {} is 0, which would erase the picture", input);
  if (std::ranges::count(choices.std, 0.0) > 0)
    fail("--std for {} has a 0, but pixels are divided by it", input);
  if (choices.sample_rate && (*choices.sample_rate < 1 || *choices.sample_rate > kMaxSampleRate))
    fail("--sample-rate for {} is {}, but must be from 1 to {}", input, *choices.sample_rate, kMaxSampleRate);
  if (!concerns_images(choices)) return;

  const std::vector<ImageAxes> ways = image_axes(port, choices.layout);
  if (ways.empty()) {
    fail("the input {}, which cannot hold a picture, but has {}\n  pictures have 1, 3 or 4 channels",
         typed_name(port), preprocessing_text(choices));
  }
  if (port.picture)
    fail("the function itself prepares the picture {}, but has {}\n  give such flags to mlpack build", input,
         preprocessing_text(choices));
  if (choices.shortest_edge) check_shortest_edge(choices, port, ways[0]);
  check_per_channel(choices.mean, "--mean", port, ways);
  check_per_channel(choices.std, "--std", port, ways);
}

void record_preprocessing(const PreprocessingByInput& choices, std::vector<manifest::Function>& functions) {
  std::vector<Port> inputs;
  const auto common = choices.find(std::string(kEveryInput));
  Preprocessing used;
  for (manifest::Function& function : functions) {
    for (Port& port : function.inputs) {
      inputs.push_back(port);
      Preprocessing own = common == choices.end() ? Preprocessing{} : usable(common->second, port, function);
      used = overridden(used, own);
      if (choices.contains(port.name)) own = overridden(own, choices.at(port.name));
      record(own, port);
    }
  }
  for (const auto& [name, own] : choices) {
    if (name == kEveryInput && own != used)
      fail("no input can use {}{}", preprocessing_text(own),
           list_line("inputs", mapped<std::string>(inputs, manifest::port_text)));
    if (name != kEveryInput && find_named(inputs, name) == nullptr) {
      fail("{} is for the input {}, but there is none of that name{}", preprocessing_text(own), quote(name),
           suggest_ports(name, inputs, "inputs"));
    }
  }
}

// A mean such as 127.5 is on the scale of whole pixels.
double scale_of(const Preprocessing& choices) {
  const auto is_large = [](double number) { return std::abs(number) > 2; };
  const bool keeps_pixels =
      std::ranges::any_of(choices.mean, is_large) || std::ranges::any_of(choices.std, is_large);
  return choices.scale.value_or(keeps_pixels ? 1 : 1.0 / 255);
}

std::string expectation_text(const Port& port) {
  const Preprocessing choices = port.preprocessing.value_or(Preprocessing{});
  std::vector<std::string> facts;
  if (port.picture) facts.emplace_back("a picture in RGB, from 0 to 255, which the function prepares");
  if (port.text == manifest::TextPart::Whole) facts.emplace_back("UTF-8, with no terminator");
  if (choices.sample_rate) facts.push_back(fmt::format("{} samples a second", *choices.sample_rate));
  if (concerns_images(choices)) {
    Preprocessing rest = choices;
    rest.scale.reset(), rest.mean.clear(), rest.std.clear(), rest.sample_rate.reset();
    const bool is_real =
        is_float(port.dtype) || (port.quantization && (byte_size(port.dtype) > 1 || rest != choices));
    facts.push_back(fmt::format("not a raw picture, but (pixel * {} - {}) / {}",
                                scale_text(is_real ? scale_of(choices) : choices.scale.value_or(1)),
                                choices.mean.empty() ? "0" : "[" + numbers_text(choices.mean) + "]",
                                choices.std.empty() ? "1" : "[" + numbers_text(choices.std) + "]"));
    if (concerns_images(rest)) facts.push_back("after " + preprocessing_text(rest));
  }
  if (port.fallback) {
    const bool is_named = *port.fallback >= 0 && *port.fallback < static_cast<double>(port.labels.size());
    facts.push_back("by default " + (is_named ? port.labels[static_cast<size_t>(*port.fallback)]
                                              : numbers_text({*port.fallback})));
  }
  return joined(facts);
}

std::string preprocessing_text(const Preprocessing& choices) {
  std::string text;
  const auto add = [&](std::string_view flag, std::string_view value) {
    text += fmt::format("{}--{} {}", text.empty() ? "" : " ", flag, value);
  };
  if (choices.scale) add("scale", scale_text(*choices.scale));
  if (!choices.mean.empty()) add("mean", numbers_text(choices.mean));
  if (!choices.std.empty()) add("std", numbers_text(choices.std));
  if (choices.channel_order) add("channel-order", value::key_of(*choices.channel_order));
  if (choices.layout) add("layout", value::key_of(*choices.layout));
  if (choices.resize) add("resize", value::key_of(*choices.resize));
  if (choices.shortest_edge) add("shortest-edge", std::to_string(*choices.shortest_edge));
  if (choices.filter) add("filter", value::key_of(*choices.filter));
  if (choices.sample_rate) add("sample-rate", std::to_string(*choices.sample_rate));
  return text;
}

}  // namespace mlpk
