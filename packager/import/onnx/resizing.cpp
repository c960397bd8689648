
#include "packager/import/budget.h"
#include "packager/import/onnx/context.h"
#include "packager/ops/resize.h"

namespace mlpk::import {

namespace {

using ops::Alignment;
using ops::Interpolation;
using ops::ResizedAxis;
using ops::Rounding;
using ResizedAxes = std::vector<ResizedAxis>;

void expect_count(std::string_view input, size_t found, size_t expected) {
  if (found != expected) fail("{} has {} elements; expected {}", input, found, expected);
}

// A crop changes even an axis that keeps its length.
ResizedAxes by_scales(Context& c, const Axes& axes, const std::vector<double>& scales, bool crop) {
  expect_count("scales", scales.size(), axes.size());
  ResizedAxes resized;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (scales[i] == 1 && !crop) continue;
    resized.push_back(ops::resized_by(c.builder(), c.input(0), axes[i], static_cast<float>(scales[i])));
  }
  return resized;
}

// Gives all axes the smallest or the largest of their scales.
void keep_aspect_ratio(Builder& b, Value x, ResizedAxes& axes, bool largest) {
  const ResizedAxes asked = axes;
  const auto pick = [&](const Dim& p, const Dim& q) { return largest ? max(p, q) : min(p, q); };
  for (ResizedAxis& axis : axes) {
    for (const ResizedAxis& other : asked) {
      if (other.axis == axis.axis) continue;
      const Dim& other_size = x.dim(other.axis);
      const Dim rounded = floor_div(x.dim(axis.axis) * other.length * 2 + other_size, other_size * 2);
      axis.length = pick(axis.length, rounded);
      axis.scale = largest ? b.max(axis.scale, other.scale) : b.min(axis.scale, other.scale);
      axis.shrinkage = max(axis.shrinkage, other.shrinkage);
      axis.whole_scale.reset();
    }
  }
}

ResizedAxes to_sizes(Context& c, const Axes& axes, const Shape& sizes, std::string_view policy, bool crop) {
  expect_count("sizes", sizes.size(), axes.size());
  const Value x = c.input(0);
  ResizedAxes resized;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (sizes[i] == x.dim(axes[i]) && policy == "stretch" && !crop) continue;
    resized.push_back(ops::resized_to(c.builder(), x, axes[i], sizes[i]));
  }
  if (policy != "stretch") keep_aspect_ratio(c.builder(), x, resized, policy == "not_smaller");
  return resized;
}

// Sets each axis's ends, and drops the axes that are then known to stay as they are.
void read_crop(Context& c, ResizedAxes& axes) {
  Builder& b = c.builder();
  const Value roi = b.cast(c.input(1, 1), DType::F32);
  const auto count = std::ssize(axes);
  b.require_eq(roi.dim(0), 2 * count, "the size of roi and twice the number of axes");
  for (int64_t i = 0; i < count; ++i) {
    axes[i].start = b.reshape(b.slice(roi, 0, i, 1), {});
    axes[i].end = b.reshape(b.slice(roi, 0, count + i, 1), {});
  }
  std::erase_if(axes, [&](const ResizedAxis& axis) {
    return axis.length == c.input(0).dim(axis.axis) && is_known_as(c, axis.start, 0) &&
           is_known_as(c, axis.end, 1);
  });
}

Interpolation read_interpolation(Context& c) {
  const std::string mode = c.choice_attr("mode", {"nearest", "linear", "bilinear", "cubic"});
  if (mode == "nearest") return Interpolation::Nearest;
  return mode == "cubic" ? Interpolation::Cubic : Interpolation::Linear;
}

std::vector<double> read_scales(const Context& c, int index) {
  check_list_length(c.input(index).type().size().lower());
  return c.constant(index).to_doubles();
}

void resize(Context& c) {
  const auto alignment =
      c.enum_attr<Alignment>("coordinate_transformation_mode",
                             {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                              "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  const auto rounding =
      c.enum_attr<Rounding>("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  const ops::Resizing resizing = {.interpolation = read_interpolation(c),
                                  .alignment = alignment,
                                  .rounding = rounding,
                                  .cubic_slope = c.float_attr("cubic_coeff_a", -0.75F),
                                  .antialias = c.flag_attr("antialias"),
                                  .exclude_outside = c.flag_attr("exclude_outside"),
                                  .fill = c.float_attr("extrapolation_value", 0)};
  const std::string policy =
      c.choice_attr("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const int rank = c.input(0).rank();
  const Axes axes = c.has_attr("axes") ? normalize_axes(c.ints_attr("axes"), rank) : ir::all_axes(rank);
  const bool crop = alignment == Alignment::Crop;
  if (c.has_elements(2) == c.has_elements(3)) fail("expected either scales or sizes");
  ResizedAxes resized = c.has_elements(3) ? to_sizes(c, axes, c.sizes(3), policy, crop)
                                          : by_scales(c, axes, read_scales(c, 2), crop);
  if (crop) read_crop(c, resized);
  c.output(ops::resize(c.builder(), c.input(0), resized, resizing));
}

// Upsample, and the first Resize.
void upsample(Context& c) {
  std::vector<double> scales;
  if (c.opset() >= 9) {
    scales = read_scales(c, 1);
  } else if (c.has_attr("height_scale")) {
    scales = {1, 1, c.float_attr("height_scale"), c.float_attr("width_scale")};
  } else {
    const std::vector<float> listed = c.floats_attr("scales");
    scales.assign(listed.begin(), listed.end());
  }
  const ResizedAxes axes = by_scales(c, ir::all_axes(c.input(0).rank()), scales, false);
  const ops::Resizing resizing = {read_interpolation(c), Alignment::Asymmetric, Rounding::UpWhenShrinking};
  c.output(ops::resize(c.builder(), c.input(0), axes, resizing));
}

}  // namespace

std::vector<Operator> resizing_operators() {
  return {
      Operator("Resize", upsample).since(10).until(10).known_inputs({{1, "scales"}}),
      Operator("Resize", resize).since(11).known_inputs({{2, "scales"}, {3, "sizes"}}),
      Operator("Upsample", upsample).until(8),
      Operator("Upsample", upsample).since(9).known_inputs({{1, "scales"}}),
  };
}

}  // namespace mlpk::import
