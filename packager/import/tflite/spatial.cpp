// Pooling and resizing of [batch, height, width, channels].

#include "packager/import/tflite/linear.h"
#include "packager/import/tflite/quantized.h"
#include "packager/ops/math.h"
#include "packager/ops/movement.h"
#include "packager/ops/resize.h"

namespace mlpk::import::lite {
namespace {

ops::PlacedWindow pool_window(const Context& c) {
  const Ints taps = {c.positive_option("filter_height", "window's height"),
                     c.positive_option("filter_width", "window's width")};
  return ops::place_window(c.builder(), window_options(c, taps), ops::spatial_shape(c.input(0, 4)));
}

void average_pool(Context& c) {
  Builder& b = c.builder();
  const ops::PlacedWindow placed = pool_window(c);
  const Activation activation = activation_option(c);
  if (!c.is_quantized())
    return c.output(activate(b, ops::average_pool(b, c.real(0), placed, false), activation));
  const ops::Requantization output = to_output(c, {}, activation);
  c.output(ops::integer_average_pool(b, c.input(0), placed, output.low, output.high));
}

void max_pool(Context& c) {
  Builder& b = c.builder();
  const ops::PlacedWindow placed = pool_window(c);
  const Activation activation = activation_option(c);
  const Value largest = b.pool(Reduction::Max, c.input(0), placed.taps, placed.window, placed.result);
  if (!c.is_quantized() || activation == Activation::None) return c.output(activate(b, largest, activation));
  const ops::Requantization output = to_output(c, {}, activation);
  c.output(b.clamp(largest, output.low, output.high));
}

void l2_pool(Context& c) {
  Builder& b = c.builder();
  const ops::PlacedWindow placed = pool_window(c);
  const Value x = c.real(0);
  const Value roots = b.unary(Fn::Sqrt, ops::average_pool(b, b.mul(x, x), placed, false));
  c.output(activate(b, roots, activation_option(c)));
}

struct Sampling {
  bool corners = false;
  bool half_pixel = false;
};

// The input's step for one step of the result is `span` over `steps`.
struct Ratio {
  Value span;
  Value steps;
};

Ratio ratio_of(Builder& b, const Dim& size, const Dim& length, Sampling sampling) {
  b.require_le(1, length, "one and a resized length");
  const Dim less = sampling.corners ? min(length - 1, 1) : 0;
  return {b.size(size - less), b.size(length - less)};
}

void resize_nearest(Context& c) {
  Builder& b = c.builder();
  const Sampling sampling = {c.options().flag("align_corners"), c.options().flag("half_pixel_centers")};
  const Shape lengths = c.sizes(1, 2);
  Value x = c.input(0, 4);
  for (const int axis : {1, 2}) {
    const Ratio ratio = ratio_of(b, x.dim(axis), lengths[axis - 1], sampling);
    const Value step = b.apply(Fn::Div, {b.cast(ratio.span, DType::F32), b.cast(ratio.steps, DType::F32)});
    const Value place =
        b.mul(b.add(b.cast(b.iota(lengths[axis - 1]), DType::F32), sampling.half_pixel ? 0.5 : 0), step);
    const Value index = b.cast(sampling.corners ? round_away(b, place) : place, DType::I64);
    x = b.take(x, b.cast(b.min(index, b.size(x.dim(axis) - 1)), DType::I32), axis);
  }
  c.output(x);
}

// Positions and weights have 10 fractional bits, and so the result has 10 more than x.
Value blend_integers(Builder& b, Value x, int axis, const Dim& length, Sampling sampling, DType sums) {
  constexpr int kUnit = 1 << 10;
  const Ratio ratio = ratio_of(b, x.dim(axis), length, sampling);
  const Value half = b.div(ratio.steps, 2);
  const Value step = b.div(b.add(b.mul(ratio.span, kUnit), half), ratio.steps);
  Value place = b.mul(b.iota(length), step);
  if (sampling.half_pixel) place = b.add(place, b.sub(b.div(step, 2), kUnit / 2.0));
  const Value last = b.size(x.dim(axis) - 1);
  const auto element = [&](Value position) {
    return b.cast(b.take(x, b.cast(b.clamp(b.div(position, kUnit), 0.0, last), DType::I32), axis), sums);
  };
  const Value low = element(place);
  const Value rise = b.sub(element(b.add(place, kUnit - 1)), low);
  const Value weight = ops::along_axis(b, b.cast(b.apply(Fn::Rem, {place, kUnit}), sums), axis, x.rank());
  const Value part = b.mul(rise, weight);
  return b.add(b.mul(low, kUnit), part);
}

void resize_bilinear(Context& c) {
  Builder& b = c.builder();
  const Sampling sampling = {c.options().flag("align_corners"), c.options().flag("half_pixel_centers")};
  if (sampling.corners && sampling.half_pixel) fail("it has both align_corners and half_pixel_centers");
  const Shape lengths = c.sizes(1, 2);
  Value x = c.input(0, 4);
  const DType dtype = x.dtype();
  if (dtype == DType::I8 || dtype == DType::I16) {
    const DType sums = dtype == DType::I8 ? DType::I32 : DType::I64;
    for (const int axis : {1, 2}) x = blend_integers(b, x, axis, lengths[axis - 1], sampling, sums);
    return c.output(b.cast(b.div(b.add(x, b.mul(ops::sign(b, x), 1 << 19)), 1 << 20), dtype));
  }
  ops::Resizing resizing = {.interpolation = ops::Interpolation::Linear,
                            .alignment = ops::Alignment::Asymmetric};
  if (sampling.corners) resizing.alignment = ops::Alignment::Corners;
  if (sampling.half_pixel) resizing.alignment = ops::Alignment::HalfPixel;
  c.output(ops::resize(b, x, {ops::resized_to(b, x, 2, lengths[1]), ops::resized_to(b, x, 1, lengths[0])},
                       resizing));
}

}  // namespace

std::vector<Operator> spatial_operators() {
  return {
      Operator("AVERAGE_POOL_2D", average_pool).options("Pool2D").integers(),
      Operator("L2_POOL_2D", l2_pool).options("Pool2D"),
      Operator("MAX_POOL_2D", max_pool).options("Pool2D").moves(),
      Operator("RESIZE_BILINEAR", resize_bilinear).options("ResizeBilinear").integers().known("size"),
      Operator("RESIZE_NEAREST_NEIGHBOR", resize_nearest)
          .options("ResizeNearestNeighbor")
          .moves()
          .known("size"),
  };
}

}  // namespace mlpk::import::lite
