// What an image processor of `transformers` does, from its preprocessor_config.json.
#include <set>

#include "packager/ir/listing.h"
#include "packager/tasks/picture.h"

namespace mlpk::tasks {
namespace {

using Kind = value::Node::Kind;

// From this size on, a processor with a crop_pct does not crop.
constexpr int64_t kUncroppedSize = 384;

struct Size {
  int64_t height = 0;
  int64_t width = 0;
  bool operator==(const Size&) const = default;
};

int64_t side(const Settings& setting) { return setting.integer(1, kMaxPictureSide); }

Size size_of(const Settings& size) {
  if (size.is(Kind::Int)) return {side(size), side(size)};
  if (size.items().size() != 2) size.refuse();
  return {side(size["height"]), side(size["width"])};
}

void refuse_other_steps(const Settings& config) {
  const std::set<std::string> known = {"do_resize",       "do_center_crop", "do_rescale",
                                       "do_normalize",    "do_convert_rgb", "do_flip_channel_order",
                                       "do_reduce_labels"};
  for (const Settings& setting : config.items()) {
    const std::string& key = setting.key();
    if ((key.starts_with("do_") && !known.contains(key)) || key == "rescale_offset" || key == "include_top" ||
        key == "keep_aspect_ratio")
      setting.refuse_unless(
          0,
          "give the package's tensor function what the processor makes, by building the ONNX file by itself");
  }
  if (!config["do_resize"].flag(true)) config["do_resize"].refuse();
}

Size read_geometry(const Settings& config, spec::Preprocessing& choices) {
  const Settings size = config["size"];
  const Settings edge =
      size.is(Kind::Object) && size.items().size() == 1 ? size["shortest_edge"] : Settings();
  if (const Settings share = config["crop_pct"]) {
    const int64_t kept = side(edge.otherwise(size));
    if (!(share.real() > 0.01 && share.real() <= 1)) share.refuse();
    if (kept < kUncroppedSize)
      choices.shortest_edge = static_cast<int64_t>(static_cast<double>(kept) / share.real());
    return {kept, kept};
  }
  if (!config["do_center_crop"].flag(false)) return size_of(size);
  const Size kept = size_of(config["crop_size"]);
  if (size.is(Kind::Int))
    size.refuse(
        R"(it may be either {"shortest_edge": N} or {"height": N, "width": N}, so write one of them)");
  if (edge) {
    choices.shortest_edge = side(edge);
  } else if (size_of(size) != kept) {
    config["crop_size"].refuse("only a picture that has kept its proportions can be cropped");
  }
  return kept;
}

spec::Filter filter_of(const Settings& resample) {
  using enum spec::Filter;
  constexpr auto kByNumber = std::to_array({Nearest, Lanczos, Bilinear, Bicubic});  // Pillow's
  return resample ? kByNumber.at(resample.integer(0, kByNumber.size() - 1)) : Bilinear;
}

}  // namespace

ir::Port picture_input(Folder& folder) {
  const Settings config = folder.settings("preprocessor_config.json", true);
  refuse_other_steps(config);
  spec::Preprocessing choices = {
      .scale = config["do_rescale"].flag(true) ? config["rescale_factor"].real(1.0 / 255) : 1,
      .layout = spec::ImageLayout::Nchw,
      .filter = filter_of(config["resample"])};
  if (config["do_normalize"].flag(static_cast<bool>(config["image_mean"]))) {
    for (const char* key : {"image_mean", "image_std"}) {
      if (!config[key]) config[key].refuse();
    }
    choices.mean = config["image_mean"].reals();
    choices.std = config["image_std"].reals();
  }
  if (config["do_flip_channel_order"].flag(false)) choices.channel_order = spec::ChannelOrder::Bgr;
  const Size size = read_geometry(config, choices);
  const Settings channels = folder.settings("config.json")["num_channels"];
  ir::Port input = {"pixel_values",
                    {DType::F32, {1, channels ? channels.integer(1, 4) : 3, size.height, size.width}}};
  choices = overridden(choices, folder.request().preprocessing, input.name);
  try {
    check_preprocessing(choices, listed(input));
  } catch (const Error& error) {
    config.fail("does not fit: {}", error.what());
  }
  input.preprocessing = choices;
  return input;
}

}  // namespace mlpk::tasks
