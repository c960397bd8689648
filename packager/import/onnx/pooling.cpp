// Pools over windows and over whole maps.
#include "packager/import/onnx/linear.h"
#include "packager/ops/math.h"

namespace mlpk::import {
namespace {

Shape spatial_shape(Value x) {
  if (x.rank() < 3)
    fail("its input needs a batch, channels and a spatial axis, but is {}", to_string(x.type()));
  return {x.shape().begin() + 2, x.shape().end()};
}

ops::PlacedWindow place_pool(Context& c, Value x) {
  ops::WindowSpec spec = read_window(c, c.ints_attr("kernel_shape"));
  spec.ceil_mode = c.flag_attr("ceil_mode");
  spec.keeps_only_window = true;  // as ONNX Runtime does
  return ops::place_window(c.builder(), spec, spatial_shape(x));
}

Value pool(Builder& b, Reduction combine, Value x, const ops::PlacedWindow& placed) {
  const Value pooled =
      b.pool(combine, ops::to_channels_last(b, x), placed.taps, placed.window, placed.result);
  return ops::to_channels_first(b, pooled);
}

// The flat position in x of the first element of each window that equals its maximum.
Value positions_of_maxima(Builder& b, Value x, Value maxima, const ops::PlacedWindow& placed,
                          bool column_major) {
  const Shape spatial = spatial_shape(x);
  const int axes = x.rank() - 2;
  const int rank = x.rank() + axes;  // of [N, C, result..., taps...]
  Shape space = maxima.shape();
  Shape windows = maxima.shape();
  Axes tap_axes;
  Values coordinates;
  Value inside = b.scalar(DType::Bool, 1);
  Value flat = b.size(0);
  for (int axis = 0; axis < axes; ++axis) {
    space.emplace_back(placed.taps[axis]);
    windows.emplace_back(1);
    tap_axes.push_back(x.rank() + axis);
    const Value start =
        b.mul(b.iota(placed.result[axis], axis + 2, rank), b.size(placed.window.strides[axis]));
    const Value offset =
        b.mul(b.iota(placed.taps[axis], tap_axes.back(), rank), b.size(placed.window.dilations[axis]));
    const Value at = b.sub(b.add(start, offset), b.size(placed.window.before[axis]));
    coordinates.push_back(b.clamp(at, 0.0, b.size(spatial[axis] - 1)));
    inside = b.both(inside, b.eq(at, coordinates.back()));
    flat = b.add(b.mul(flat, b.size(spatial[axis])), at);
  }
  Axes follows(x.rank(), ir::kIndexed);
  follows[0] = 0;
  follows[1] = 1;
  const Value elements = b.gather(x, follows, coordinates, space);
  const Value is_maximum = b.either(b.eq(elements, b.reshape(maxima, windows)), ops::is_nan(b, elements));
  const Value area = b.size(ir::product(spatial));
  Value position =
      b.reduce(Reduction::Min, b.select(b.both(inside, is_maximum), flat, area), tap_axes, false);

  if (column_major) {
    Value rest = position;
    position = b.size(0);
    for (int axis = axes - 1; axis >= 0; --axis) {
      const Value size = b.size(spatial[axis]);
      position = b.add(b.mul(position, size), b.apply(Fn::Rem, {rest, size}));
      rest = b.div(rest, size);
    }
  }
  Shape maps(x.rank(), 1);
  maps[0] = x.dim(0);
  maps[1] = x.dim(1);
  return b.add(position, b.mul(b.reshape(b.iota(x.dim(0) * x.dim(1)), maps), area));
}

void max_pool(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  const ops::PlacedWindow placed = place_pool(c, x);
  const Value maxima = pool(b, Reduction::Max, x, placed);
  const bool column_major = c.flag_attr("storage_order");
  c.output(maxima);
  if (c.wants_output(1)) c.output(1, positions_of_maxima(b, x, maxima, placed, column_major));
}

void average_pool(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  const ops::PlacedWindow placed = place_pool(c, x);
  const Value means =
      ops::average_pool(b, ops::to_channels_last(b, x), placed, c.flag_attr("count_include_pad"));
  c.output(ops::to_channels_first(b, means));
}

// The p-norm, with `sum` adding up each window.
void output_norm(Context& c, Value x, const std::function<Value(Value)>& sum) {
  Builder& b = c.builder();
  const double p = c.opset() < 2 ? c.float_attr("p", 2) : static_cast<double>(c.int_attr("p", 2));
  if (p == 2) {
    c.output(b.unary(Fn::Sqrt, sum(b.mul(x, x))));
  } else {
    c.output(b.apply(Fn::Pow, {sum(b.apply(Fn::Pow, {b.unary(Fn::Abs, x), p})), 1 / p}));
  }
}

void lp_pool(Context& c) {
  const Value x = c.input(0);
  const ops::PlacedWindow placed = place_pool(c, x);
  output_norm(c, x, [&](Value powers) { return pool(c.builder(), Reduction::Sum, powers, placed); });
}

Axes spatial_axes(Value x) {
  Axes axes;
  for (int axis = 2; axis < x.rank(); ++axis) axes.push_back(axis);
  return axes;
}

void global_average_pool(Context& c) {
  const Value x = c.input(0);
  c.output(c.builder().mean(x, spatial_axes(x)));
}

void global_max_pool(Context& c) {
  const Value x = c.input(0);
  c.output(c.builder().reduce(Reduction::Max, x, spatial_axes(x)));
}

void global_lp_pool(Context& c) {
  const Value x = c.input(0);
  output_norm(c, x,
              [&](Value powers) { return c.builder().reduce(Reduction::Sum, powers, spatial_axes(x)); });
}

void max_unpool(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  const ops::WindowSpec spec = read_window(c, c.ints_attr("kernel_shape"));
  if (spec.taps.size() != spatial_shape(x).size())
    fail("its kernel_shape does not fit {}", to_string(x.type()));
  Shape shape = x.shape();
  for (size_t axis = 0; axis < spec.taps.size(); ++axis) {
    shape[axis + 2] =
        (shape[axis + 2] - 1) * spec.strides[axis] + spec.taps[axis] - spec.before[axis] - spec.after[axis];
  }
  if (c.has_input(2)) shape = c.sizes(2);
  if (std::ssize(shape) != x.rank())
    fail("its output_shape does not have the rank of {}", to_string(x.type()));
  for (const Dim& size : shape) b.require_le(0, size, "zero and a size of the result");
  const Value zeros = b.full(x.dtype(), {ir::product(shape)}, 0);
  const Value flat =
      b.scatter(zeros, {ir::kIndexed}, {b.flatten(c.input(1))}, b.flatten(x), Reduction::Replace);
  c.output(b.reshape(flat, shape));
}

}  // namespace

std::vector<Operator> pooling_operators() {
  return {
      Operator("AveragePool", average_pool),
      Operator("GlobalAveragePool", global_average_pool),
      Operator("GlobalLpPool", global_lp_pool),
      Operator("GlobalMaxPool", global_max_pool),
      Operator("LpPool", lp_pool),
      Operator("MaxPool", max_pool),
      Operator("MaxUnpool", max_unpool).since(9).known_inputs({{2, "output_shape"}}),
  };
}

}  // namespace mlpk::import
