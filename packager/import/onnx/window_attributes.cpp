#include "packager/import/onnx/window_attributes.h"

#include <algorithm>

namespace mlpk::import {
namespace {

void check_positive(std::string_view name, const Ints& values) {
  if (std::ranges::any_of(values, [](int64_t value) { return value < 1 || value > INT32_MAX; })) {
    fail("its {} must be from 1 to {}, but are {}", name, INT32_MAX, to_string(ir::to_shape(values)));
  }
}

}  // namespace

ops::WindowSpec read_window(Context& c, Ints taps) {
  const size_t axes = taps.size();
  ops::WindowSpec spec = {std::move(taps), c.counted_ints_attr("strides", axes, 1),
                          c.counted_ints_attr("dilations", axes, 1)};
  check_positive("window's sizes", spec.taps);
  check_positive("strides", spec.strides);
  check_positive("dilations", spec.dilations);

  Ints pads = c.counted_ints_attr("pads", 2 * axes, 0);
  const std::string mode = c.choice_attr("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
  if (mode == "VALID") pads.assign(2 * axes, 0);
  if (mode == "SAME_UPPER") spec.padding = ops::Padding::SameUpper;
  if (mode == "SAME_LOWER") spec.padding = ops::Padding::SameLower;
  const auto middle = pads.begin() + static_cast<ptrdiff_t>(axes);
  spec.before.assign(pads.begin(), middle);
  spec.after.assign(middle, pads.end());
  return spec;
}

Ints read_taps(Context& c, Value weights) {
  const std::optional<Ints> extents = ir::to_extents(weights.shape());
  if (!extents || extents->size() < 3) {
    fail("its weights must have a fixed shape of rank 3 or more, but are {}", to_string(weights.type()));
  }
  Ints taps(extents->begin() + 2, extents->end());
  const Ints stated = c.ints_attr("kernel_shape", taps);
  if (stated != taps) {
    fail("its kernel_shape is {}, but its weights are {}", to_string(ir::to_shape(stated)),
         to_string(weights.type()));
  }
  return taps;
}

Value convolve_channels_last(Context& c, Value x, Value weights) {
  Builder& b = c.builder();
  const ops::WindowSpec spec = read_window(c, read_taps(c, weights));
  if (x.rank() != weights.rank()) {
    fail("its input {} and weights {} differ in rank", to_string(x.type()), to_string(weights.type()));
  }
  const ops::PlacedWindow placed = ops::place_window(b, spec, Shape(x.shape().begin() + 2, x.shape().end()));
  const Value taps_first = b.move_axis(ops::to_channels_last(b, weights), 0, -1);
  return b.conv(ops::to_channels_last(b, x), taps_first, placed.window, c.int_attr("group", 1),
                placed.result);
}

}  // namespace mlpk::import
