#include "packager/ops/window.h"

#include <utility>

#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "packager/ops/movement.h"

namespace mlpk::ops {

namespace {

Dim span_of(int64_t taps, int64_t dilation) { return Dim(taps - 1) * dilation + 1; }

// Whether every window lies within `spatial`, when it starts `before` ahead of it.
bool is_inside(const PlacedWindow& placed, const Shape& spatial, const std::vector<Dim>& before) {
  for (size_t axis = 0; axis < spatial.size(); ++axis) {
    const Dim end = (placed.result[axis] - 1) * placed.window.strides[axis] +
                    span_of(placed.taps[axis], placed.window.dilations[axis]);
    if (before[axis] != 0 || !known_le(end, spatial[axis])) return false;
  }
  return true;
}

// Puts stride - 1 zeros after each position of an axis.
Value with_gaps(Builder& b, Value x, int axis, int64_t stride) {
  Shape shape = x.shape();
  shape[axis] = shape[axis] * stride;
  return b.reshape(pad_with(b, b.unsqueeze(x, axis + 1), axis + 1, 0, stride - 1), shape);
}

// With stride s, output position q * s + r takes input positions q, q - 1, ... through taps r, r + s, ...
// So each phase r is an ordinary convolution with stride 1 and a reversed share of the taps. Phases with as
// many taps lie side by side as the channels of one convolution. An axis has at most two such classes: 5 taps
// at a stride of 3 give phases of 2, 2 and 1. No tap is filled in with a zero, which would spread a NaN.
struct Phases {
  Value x;
  Ints strides;
  Ints dilations;  // 1 where there is a stride
  int64_t groups = 1;
  std::vector<Dim> skipped;  // the first q of each axis
  Shape lengths;             // how many follow

  int axes() const { return static_cast<int>(strides.size()); }

  // [taps, phases]... of the axes before `axis`, the taps of the others, then [C / groups, groups, M /
  // groups]
  // -> [N, q..., groups, phases..., M / groups]
  Value convolve(Builder& b, Value weights, int axis) const {
    if (axis == axes()) return convolve_class(b, weights);
    const int at = 2 * axis;
    const int64_t stride = strides[axis];
    const int64_t taps = weights.dim(at).constant_term();
    ir::Values classes;
    for (int64_t first = 0, count = 0; first < std::min(stride, taps); first += count) {
      count = first == 0 && taps % stride != 0 ? taps % stride : stride - first;
      const int64_t length = ceil_div(taps - first, stride);
      Shape split = weights.shape();
      split[at] = stride;
      split.insert(split.begin() + at, length);
      const Value table = b.reshape(pad_with(b, weights, at, 0, length * stride - taps), split);
      classes.push_back(convolve(b, b.reverse(b.slice(table, at + 1, first, count), at), axis + 1));
    }
    const int phase_axis = axes() + 2 + axis;
    const Value y = b.concat(classes, phase_axis);
    return pad_with(b, y, phase_axis, 0, stride - y.dim(phase_axis));  // the phases without taps
  }

  Value convolve_class(Builder& b, Value weights) const {
    ir::Window window = {Ints(axes(), 1), dilations, {}};
    ir::Axes order;
    Shape filter;
    for (int axis = 0; axis < axes(); ++axis) {
      order.push_back(2 * axis);
      filter.push_back(weights.dim(2 * axis));
      window.before.push_back((filter.back() - 1) * dilations[axis] - skipped[axis]);
    }
    order.insert(order.end(), {2 * axes(), 2 * axes() + 1});
    for (int axis = 0; axis < axes(); ++axis) order.push_back(2 * axis + 1);
    order.push_back(2 * axes() + 2);
    weights = b.transpose(weights, order);

    const auto channels = std::span(weights.shape()).subspan(axes() + 1);
    filter.insert(filter.end(), {weights.dim(axes()), ir::product(channels)});
    const Value y = b.conv(x, b.reshape(weights, filter), window, groups, lengths);
    Shape shape(y.shape().begin(), y.shape().end() - 1);
    shape.insert(shape.end(), channels.begin(), channels.end());
    return b.reshape(y, shape);
  }

  // What convolve() gives, as [N, q * phases..., M].
  Value interleave(Builder& b, Value y) const {
    Shape merged = {y.dim(0)};
    ir::Axes order = {0};
    for (int axis = 0; axis < axes(); ++axis) {
      merged.push_back(lengths[axis] * strides[axis]);
      order.insert(order.end(), {axis + 1, axes() + 2 + axis});
    }
    merged.push_back(y.dim(-1) * groups);
    order.insert(order.end(), {axes() + 1, 2 * axes() + 2});
    return b.reshape(element_count(strides) == 1 ? y : b.transpose(y, order), merged);
  }
};

}  // namespace

Value to_channels_last(Builder& b, Value x) { return b.move_axis(x, 1, -1); }

Value to_channels_first(Builder& b, Value x) { return b.move_axis(x, -1, 1); }

PlacedWindow place_window(Builder& b, const WindowSpec& spec, const Shape& spatial) {
  if (spec.taps.size() != spatial.size()) {
    fail("the window has {} axes, but the input has {} spatial ones", spec.taps.size(), spatial.size());
  }
  PlacedWindow placed = {spec.taps, {spec.strides, spec.dilations, {}}};
  for (size_t axis = 0; axis < spatial.size(); ++axis) {
    const int64_t stride = spec.strides[axis];
    const Dim span = span_of(spec.taps[axis], spec.dilations[axis]);
    const Dim& size = spatial[axis];
    Dim before;
    Dim after;
    Dim result;
    if (spec.padding == Padding::Explicit) {
      before = spec.before[axis];
      after = spec.after[axis];
      const Dim room = size + before + after - span;
      result = spec.ceil_mode ? min(ceil_div(room, stride) + 1, ceil_div(size + before, stride))
                              : floor_div(room, stride) + 1;
      if (spec.keeps_only_window && !spec.ceil_mode) result = max(result, min(min(room + stride, size), 1));
      if (size.lower() > 0 && result.upper() <= 0)
        fail("its window spans {} positions, but its padded input has only {}", to_string(span),
             to_string(room + span));
      b.require_le(min(size, 1), result, "the window and its padded input");
    } else {
      result = ceil_div(size, stride);
      const Dim total = max((result - 1) * stride + span - size, 0);
      before = spec.padding == Padding::SameUpper ? floor_div(total, 2) : ceil_div(total, 2);
      after = total - before;
    }
    placed.window.before.push_back(before);
    placed.after.push_back(after);
    placed.result.push_back(result);
  }
  return placed;
}

Value pad_for_window(Builder& b, Value x, Operand fill, const Ints& taps, ir::Window& window,
                     const Shape& spatial_result) {
  std::vector<Dim> before(x.rank(), 0);
  std::vector<Dim> after = before;
  for (int axis = 0; axis < std::ssize(spatial_result); ++axis) {
    const Dim span =
        (spatial_result[axis] - 1) * window.strides[axis] + span_of(taps[axis], window.dilations[axis]);
    before[axis + 1] = std::exchange(window.before[axis], 0);
    after[axis + 1] = ir::max(span - before[axis + 1] - x.dim(axis + 1), 0);
  }
  return b.pad(x, before, after, fill);
}

Value average_pool(Builder& b, Value x, const PlacedWindow& placed, bool count_padding) {
  const Value sums = b.pool(ir::Reduction::Sum, x, placed.taps, placed.window, placed.result);
  Shape counted = spatial_shape(x);
  ir::Window window = placed.window;
  for (size_t axis = 0; count_padding && axis < counted.size(); ++axis) {
    counted[axis] = counted[axis] + window.before[axis] + placed.after[axis];
    window.before[axis] = 0;
  }
  if (is_inside(placed, counted, window.before))
    return b.div(sums, static_cast<double>(element_count(placed.taps)));

  counted.insert(counted.begin(), 1);
  counted.emplace_back(1);
  const Value counts =
      b.pool(ir::Reduction::Sum, b.full(x.dtype(), counted, 1), placed.taps, window, placed.result);
  return b.div(sums, b.max(counts, 1.0));
}

Value conv_transpose(Builder& b, Value x, Value weights, const ir::Window& window, int64_t groups,
                     const Shape& spatial_result) {
  if (!ir::to_extents(weights.shape()) || weights.type().size() == 0)
    fail("the weights {} need a fixed size", to_string(weights.type()));
  Phases phases = {x, window.strides, window.dilations, groups};
  std::vector<Dim> starts(x.rank(), 0);
  for (int axis = 0; axis < phases.axes(); ++axis) {
    int64_t& stride = phases.strides[axis];
    // Dilated phases would each start elsewhere, so there the gaps go into the input.
    if (stride > 1 && window.dilations[axis] > 1)
      phases.x = with_gaps(b, phases.x, axis + 1, std::exchange(stride, 1));
    // No phase may start after the input does.
    const Dim shortest =
        span_of(std::max<int64_t>(weights.dim(axis).upper() / stride, 1), window.dilations[axis]);
    phases.skipped.push_back(min(floor_div(window.before[axis], stride), shortest - 1));
    starts[axis + 1] = window.before[axis] - phases.skipped.back() * stride;
    phases.lengths.push_back(ceil_div(starts[axis + 1] + spatial_result[axis], stride));
  }
  Shape grouped = weights.shape();
  grouped.back() = groups;
  grouped.push_back(floor_div(weights.dim(-1), groups));
  const Value y = phases.interleave(b, phases.convolve(b, b.reshape(weights, grouped), 0));

  Shape shape = spatial_result;
  shape.insert(shape.begin(), x.dim(0));
  shape.push_back(weights.dim(-1));
  return b.slice(y, starts, Ints(x.rank(), 1), shape);
}

}  // namespace mlpk::ops
