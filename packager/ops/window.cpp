#include "packager/ops/window.h"

#include "formats/error.h"
#include "packager/support/checked.h"

namespace mlpk::ops {

using ir::Builder;
using ir::Dim;
using ir::Ints;
using ir::Shape;
using ir::Value;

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

// Puts dilation - 1 zeros between the taps of an axis, and zeros after them up to `length`.
Value spread_taps(Builder& b, Value weights, int axis, int64_t dilation, const Dim& length) {
  Shape shape = weights.shape();
  shape[axis] = shape[axis] * dilation;
  const std::vector<Dim> none(weights.rank() + 1, 0);
  std::vector<Dim> gaps = none;
  gaps[axis + 1] = dilation - 1;
  weights = b.reshape(b.pad(b.unsqueeze(weights, axis + 1), none, gaps, 0.0), shape);

  std::vector<Dim> tail(weights.rank(), 0);
  tail[axis] = length - shape[axis];
  return b.pad(weights, std::vector<Dim>(weights.rank(), 0), tail, 0.0);
}

// [taps * stride..., C / groups, M] -> [taps..., C / groups, groups * phases... * M / groups], reversed.
Value weights_by_phase(Builder& b, Value weights, const Ints& strides, int64_t groups) {
  const int axes = static_cast<int>(strides.size());
  Shape split;
  Shape merged;
  ir::Axes order;
  for (int axis = 0; axis < axes; ++axis) {
    merged.push_back(floor_div(weights.dim(axis), strides[axis]));
    split.insert(split.end(), {merged.back(), strides[axis]});
    order.push_back(2 * axis);
  }
  split.insert(split.end(), {weights.dim(-2), groups, floor_div(weights.dim(-1), groups)});
  merged.insert(merged.end(), {weights.dim(-2), weights.dim(-1) * ir::product(ir::to_shape(strides))});
  order.insert(order.end(), {2 * axes, 2 * axes + 1});
  for (int axis = 0; axis < axes; ++axis) order.push_back(2 * axis + 1);
  order.push_back(2 * axes + 2);

  weights = b.reshape(b.transpose(b.reshape(weights, split), order), merged);
  for (int axis = 0; axis < axes; ++axis) weights = b.reverse(weights, axis);
  return weights;
}

// Whether a convolution for each phase is quicker than one for all, in which the shorter phases have zeros.
bool splits_phases(Value weights, const ir::Window& window, int64_t groups) {
  constexpr double kMostPhases = 9;
  constexpr int64_t kFewestFilters = 16;
  constexpr double kFullEnough = 0.8;
  double phases = 1;
  double filled = 1;
  for (int axis = 0; axis < weights.rank() - 2; ++axis) {
    const int64_t stride = window.strides[axis];
    const int64_t taps = weights.dim(axis).upper();
    if (stride > 1 && (taps < stride || window.dilations[axis] > 1)) return false;
    phases *= static_cast<double>(stride);
    filled *= static_cast<double>(taps) / static_cast<double>(round_up(taps, stride));
  }
  return groups == 1 && is_float(weights.dtype()) && weights.dim(-1).lower() >= kFewestFilters &&
         phases <= kMostPhases && filled < kFullEnough;
}

// Conv with weights_by_phase(), but each phase on its own and without the zeros that lead its taps.
// `taps` are those of the transposed convolution.
Value convolve_each_phase(Builder& b, Value x, Value weights, const ir::Window& window, const Shape& taps,
                          const Ints& strides, const Shape& result) {
  const int64_t phases = element_count(strides);
  const Dim filters = floor_div(weights.dim(-1), phases);
  ir::Values parts;
  for (int64_t phase = 0; phase < phases; ++phase) {
    Value own = b.slice(weights, weights.rank() - 1, filters * phase, filters);
    ir::Window shifted = window;
    int64_t rest = phase;
    for (int axis = weights.rank() - 3; axis >= 0; rest /= strides[axis--]) {
      const Dim used = ceil_div(taps[axis] - rest % strides[axis], strides[axis]);
      const Dim zeros = weights.dim(axis) - used;
      own = b.slice(own, axis, zeros, used);
      shifted.before[axis] = shifted.before[axis] - zeros;
    }
    parts.push_back(b.conv(x, own, shifted, 1, result));
  }
  return b.concat(parts, x.rank() - 1);
}

// [N, spatial..., groups * phases... * M / groups] -> [N, spatial * phases..., M]
Value interleave_phases(Builder& b, Value y, const Ints& strides, int64_t groups, const Dim& channels) {
  const int axes = static_cast<int>(strides.size());
  Shape split(y.shape().begin(), y.shape().end() - 1);
  split.emplace_back(groups);
  Shape merged = {y.dim(0)};
  ir::Axes order = {0};
  for (int axis = 0; axis < axes; ++axis) {
    split.emplace_back(strides[axis]);
    merged.push_back(y.dim(axis + 1) * strides[axis]);
    order.insert(order.end(), {axis + 1, axes + 2 + axis});
  }
  split.push_back(floor_div(channels, groups));
  merged.push_back(channels);
  order.insert(order.end(), {axes + 1, 2 * axes + 2});
  return y.shape() == merged ? y : b.reshape(b.transpose(b.reshape(y, split), order), merged);
}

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
      b.require_le(0, result, "the window and its padded input");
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

// With stride s, output position q * s + r takes input positions q, q - 1, ... through taps r, r + s, ...
// So each phase r is an ordinary convolution with stride 1 and a reversed share of the taps. The phases lie
// side by side as s times the channels, which are then interleaved. No multiply is spent on the zeros that
// stretching the input would insert.
Value conv_transpose(Builder& b, Value x, Value weights, const ir::Window& window, int64_t groups,
                     const Shape& spatial_result) {
  const int axes = static_cast<int>(spatial_result.size());
  const Dim channels = weights.dim(-1);
  const Shape given_taps(weights.shape().begin(), weights.shape().end() - 2);
  const bool one_by_one = splits_phases(weights, window, groups);
  ir::Window plain = {Ints(axes, 1), window.dilations, {}};
  Shape phase_result;
  std::vector<Dim> starts(axes + 2, 0);
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t stride = window.strides[axis];
    const Dim taps = ceil_div((weights.dim(axis) - 1) * window.dilations[axis] + 1, stride);
    if (stride > 1) {
      weights = spread_taps(b, weights, axis, window.dilations[axis], taps * stride);
      plain.dilations[axis] = 1;
    }
    // No phase may start after the input does.
    const Dim fewest = one_by_one && stride > 1 ? floor_div(given_taps[axis], stride) : taps;
    const Dim skipped = min(floor_div(window.before[axis], stride), fewest - 1);
    plain.before.push_back(taps - 1 - skipped);
    starts[axis + 1] = window.before[axis] - skipped * stride;
    phase_result.push_back(ceil_div(starts[axis + 1] + spatial_result[axis], stride));
  }
  weights = weights_by_phase(b, weights, window.strides, groups);
  const Value phases =
      one_by_one ? convolve_each_phase(b, x, weights, plain, given_taps, window.strides, phase_result)
                 : b.conv(x, weights, plain, groups, phase_result);
  Shape shape = spatial_result;
  shape.insert(shape.begin(), x.dim(0));
  shape.push_back(channels);
  return b.slice(interleave_phases(b, phases, window.strides, groups, channels), starts, Ints(axes + 2, 1),
                 shape);
}

}  // namespace mlpk::ops
