#include "packager/tasks/picture.h"

#include <cmath>

#include "formats/base/suggest.h"
#include "packager/ir/listing.h"
#include "packager/prelude/mlpk_settings.h"
#include "runtime/feed/pictures.h"

namespace mlpk::tasks {
namespace {

static_assert(static_cast<int>(spec::Resize::Pad) == MLPK_FIT_PAD &&
              static_cast<int>(spec::Filter::Nearest) == MLPK_NEAREST);

struct Geometry {
  Dim height;
  Dim width;
  int64_t channels = 1;
  bool is_planar = true;
  ir::Shape shape;  // of the input, for one picture
};

// A vector holds a square.
Geometry geometry_of(const ir::Port& input) {
  const std::vector<ImageAxes> ways = image_axes(listed(input), input.preprocessing.layout);
  if (ways.size() != 1)
    fail("the channels of {} may come first or last; say which with --layout", quote(input.name));
  const ImageAxes& axes = ways[0];
  Geometry result = {input.type.shape[axes.height], input.type.shape[axes.width],
                     axes.channels ? input.type.shape[*axes.channels].upper() : 1,
                     axes.layout == spec::ImageLayout::Nchw, input.type.shape};
  for (Dim& count : std::span(result.shape).first(axes.first)) {
    if (count.lower() > 1) fail("{} holds several pictures", quote(input.name));
    count = 1;
  }
  if (!axes.is_flat()) return result;
  for (const int64_t channels : {1, 3}) {
    const int64_t side = std::llround(std::sqrt(result.shape.back().upper() / channels));
    if (result.shape.back() != side * side * channels || (channels > 1 && !input.preprocessing.layout))
      continue;
    result.height = result.width = side;
    result.channels = channels;
    return result;
  }
  fail("{} is a vector that holds no square picture, or one whose --layout is not given", quote(input.name));
}

bool resizes(const Geometry& geometry) {
  return geometry.height.is_constant() && geometry.width.is_constant();
}

bool takes_pictures(const ir::Port& input) { return concerns_images(input.preprocessing); }

}  // namespace

ir::FunctionPtr picture_stage(const ir::Port& input, const Notes& note) {
  const spec::Preprocessing& choices = input.preprocessing;
  const Geometry geometry = geometry_of(input);
  if (std::cmp_greater(std::max(choices.mean.size(), choices.std.size()), geometry.channels))
    fail("{} is grey", quote(input.name));
  mlpk_picturing settings = {
      .channels = geometry.channels,
      .is_planar = geometry.is_planar ? 1 : 0,
      .is_bgr = choices.channel_order == spec::ChannelOrder::Bgr ? 1 : 0,
      .element_bytes = byte_size(input.type.dtype),
      .fit = choices.shortest_edge ? int64_t{MLPK_FIT_SHORTEST_EDGE}
                                   : static_cast<int64_t>(choices.resize.value_or(spec::Resize::Stretch)),
      .shortest_edge = choices.shortest_edge.value_or(0),
      .filter = static_cast<int64_t>(choices.filter.value_or(spec::Filter::Bilinear))};
  const ir::Symbol height = {0, "height", 1, kMaxPictureSide};
  const ir::Symbol width = {1, "width", 1, kMaxPictureSide};
  Arena arena;
  ir::Shape shape = geometry.shape;
  if (resizes(geometry)) {
    settings.sizes[0] = geometry.height.upper();
    settings.sizes[1] = geometry.width.upper();
    // A pixel has taps for twice the filter's reach, and five more words.
    const int64_t diameter = 2 * (settings.filter + 1);
    for (int i = 0; i < 2; ++i)
      settings.taps_at[i] =
          arena.take(4 * (diameter * (kMaxPictureSide + settings.sizes[i]) + 5 * settings.sizes[i]));
    settings.line_at = arena.take(3 * std::max(settings.sizes[0], settings.sizes[1]));
    settings.sums_at = arena.take(int64_t{4} * 3 * settings.sizes[0] * settings.sizes[1]);
  } else {
    shape = {Dim(height), Dim(width), geometry.channels};
    if (geometry.is_planar) std::ranges::rotate(shape, shape.end() - 1);
  }
  const Tensor table =
      feed::pixel_table(listed(input), choices, geometry.channels, note ? note : [](const std::string&) {});
  const ir::Port picture = {
      .name = "picture", .type = {DType::U8, {Dim(height), Dim(width), 3}}, .role = ir::Role::Picture};
  return define(
      "picture",
      Builtin{"mlpk_picture",
              {settings_tensor(settings), table},
              {{height, width},
               2,
               {picture},
               {{.name = input.name, .type = {input.type.dtype, shape}, .quantization = input.quantization}}},
              arena.size()});
}

// Where the model's own size is free, a picture keeps its size.
ir::FunctionPtr on_pictures(std::string name, const ir::FunctionPtr& function, const Notes& note) {
  const ir::Signature& callee = function->signature();
  const bool is_single = std::ranges::count_if(callee.inputs, takes_pictures) == 1;
  return define(std::move(name), [&](Builder& b) {
    ir::Signature for_one = callee;
    for (const ir::Port& input : callee.inputs) {
      for (size_t axis = 0; takes_pictures(input) && axis < input.type.shape.size(); ++axis) {
        const std::optional<ir::Symbol> symbol = input.type.shape[axis].as_symbol();
        if (symbol && geometry_of(input).shape[axis] == 1) for_one.symbols[symbol->id] = {.min = 1, .max = 1};
      }
    }
    const ir::Call sizes = dimensions_like(b, for_one);
    const auto own = [&](const ir::Shape& shape) { return type_at_call(sizes, {.shape = shape}).shape; };
    Values arguments;
    for (ir::Port input : callee.inputs) {
      if (takes_pictures(input)) {
        const Geometry geometry = geometry_of(input);
        const auto side = [&](const char* word) {
          return b.free_symbol(is_single ? word : input.name + "_" + word, 1, kMaxPictureSide);
        };
        const ir::Shape shape = resizes(geometry) ? ir::Shape{side("height"), side("width"), 3}
                                                  : own({geometry.height, geometry.width, 3});
        input = {
            .name = is_single && find_named(callee.inputs, "picture") == nullptr ? "picture" : input.name,
            .type = {DType::U8, shape},
            .role = ir::Role::Picture};
      } else {
        input.type.shape = own(input.type.shape);
        input.row_axis.reset();
      }
      arguments.push_back(add_input(b, input));
    }
    for (size_t i = 0; i < arguments.size(); ++i) {
      const ir::Port& input = callee.inputs[i];
      if (takes_pictures(input))
        arguments[i] =
            b.reshape(b.call(picture_stage(input, note), {arguments[i]})[0], own(input.type.shape));
    }
    outputs_like(b, callee, b.call(function, arguments));
    for (ir::Port& output : b.graph().signature.outputs) output.row_axis.reset();
  });
}

}  // namespace mlpk::tasks
