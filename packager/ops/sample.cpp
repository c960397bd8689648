#include "packager/ops/sample.h"

#include <span>
#include <utility>

#include "formats/base/error.h"
#include "formats/base/model_limits.h"
#include "formats/base/unsupported.h"

namespace mlpk::ops {

namespace {

constexpr double kGridCubicSlope = -0.75;

// One of the elements along an axis that a position reads. An absent weight is 1, and an absent `inside`
// true.
struct Tap {
  Value index;
  Value weight;
  Value inside;
};

// Folds a whole-numbered position back and forth over the axis.
Value reflect(Builder& b, Value position, const Dim& size, bool align_corners) {
  const double margin = align_corners ? 0.0 : 0.5;
  const Value period = real_size(b, align_corners ? max(size - 1, 1) * 2 : size * 2, position.dtype());
  const Value phase = b.apply(Fn::Rem, {b.unary(Fn::Abs, b.add(position, margin)), period});
  return b.sub(b.min(phase, b.sub(period, phase)), margin);
}

std::vector<Tap> taps_around(Builder& b, Value position, const Dim& size, const GridSampling& sampling) {
  const auto tap = [&](Value at, Value weight) {
    Value inside;
    if (sampling.outside == Outside::Zeros) {
      const Value from_start = b.ge(at, 0.0);
      inside = b.both(from_start, b.lt(at, real_size(b, size, at.dtype())));
    }
    if (sampling.outside == Outside::Reflection) at = reflect(b, at, size, sampling.align_corners);
    return Tap{clamped_index(b, at, size), weight, inside};
  };
  if (sampling.interpolation == Interpolation::Nearest) return {tap(b.unary(Fn::Round, position), {})};

  const Value below = b.unary(Fn::Floor, position);
  const int64_t radius = interpolation_radius(sampling.interpolation);
  std::vector<Tap> taps;
  for (int64_t step = 1 - radius; step <= radius; ++step) {
    const Value at = b.add(below, static_cast<double>(step));
    taps.push_back(
        tap(at, interpolation_weight(b, sampling.interpolation, b.sub(at, position), kGridCubicSlope)));
  }
  return taps;
}

// Sums over every choice of one tap on each of the axes that `chosen` has no index for yet.
Value blend(Builder& b, Value x, const ir::Axes& follows, std::span<const std::vector<Tap>> axes,
            const Shape& shape, const Values& chosen) {
  if (chosen.size() == axes.size()) return b.gather(x, follows, chosen, shape);
  Value sum;
  for (const Tap& tap : axes[chosen.size()]) {
    Values indices = chosen;
    indices.push_back(tap.index);
    Value term = blend(b, x, follows, axes, shape, indices);
    if (tap.weight) term = b.mul(term, b.cast(tap.weight, term.dtype()));
    if (tap.inside) term = b.select(tap.inside, term, 0.0);
    sum = sum ? b.add(sum, term) : term;
  }
  return sum;
}

// Reads the last axes of x at `positions`, in elements. The axes before them are the first ones of `shape`.
Value sample(Builder& b, Value x, const Values& positions, const Shape& shape, const GridSampling& sampling) {
  // Each axis multiplies the number of gathers.
  if (positions.size() > model_limits::kInterpolatedAxes)
    fail_unsupported("it samples along {} axes, and the limit is {}", positions.size(),
                     model_limits::kInterpolatedAxes);
  // Many channels go last, so that each position reads a run of them. The axis of 1 that they leave behind
  // keeps the `layout` pass from moving them back.
  constexpr int64_t kManyChannels = 8;
  const int channels = x.rank() - static_cast<int>(positions.size()) - 1;
  const bool moves = x.dim(channels).lower() >= kManyChannels;
  std::vector<std::vector<Tap>> axes;
  for (const Value position : positions)
    axes.push_back(taps_around(b, moves ? b.unsqueeze(position, -1) : position,
                               x.dim(channels + 1 + static_cast<int>(axes.size())), sampling));
  ir::Axes follows = ir::all_axes(moves ? channels : channels + 1);
  follows.insert(follows.end(), positions.size(), ir::kIndexed);
  if (!moves) return blend(b, x, follows, axes, shape, {});
  Shape space = shape;
  space.push_back(std::exchange(space[channels], 1));
  follows.push_back(static_cast<int>(shape.size()));
  return b.move_axis(b.squeeze(blend(b, b.move_axis(x, channels, -1), follows, axes, space, {}), channels),
                     -1, channels);
}

Shape with_sizes(Shape first, std::span<const Dim> rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

Dim per_group(const Dim& count, int64_t groups) {
  const auto each = groups > 0 ? exact_div(count, groups) : std::nullopt;
  if (!each) fail("{} channels do not split into {} groups", to_string(count), groups);
  return *each;
}

}  // namespace

Value interpolation_weight(Builder& b, Interpolation interpolation, Value distance, double cubic_slope) {
  const Value d = b.unary(Fn::Abs, distance);
  if (interpolation == Interpolation::Linear) return b.max(b.sub(1.0, d), 0.0);
  const Value squared = b.mul(d, d);
  const Value near = b.add(b.mul(b.sub(b.mul(d, cubic_slope + 2), cubic_slope + 3), squared), 1.0);
  // slope * (d - 1) * (d - 2)^2, which stays 0 from 2 on.
  const Value rest = b.min(b.sub(d, 2.0), 0.0);
  const Value rising = b.mul(b.sub(d, 1.0), cubic_slope);
  const Value far = b.mul(rising, b.mul(rest, rest));
  return b.select(b.lt(d, 1.0), near, far);
}

Value real_size(Builder& b, const Dim& size, DType dtype) { return b.cast(b.size(size), dtype); }

Value clamped_index(Builder& b, Value position, const Dim& size) {
  const Value last = b.cast(b.size(size - 1), DType::I32);
  return b.clamp(b.cast(position, DType::I32), 0.0, last);
}

Value grid_sample(Builder& b, Value x, Value grid, const GridSampling& sampling) {
  const int axes = x.rank() - 2;
  if (axes < 1 || grid.rank() != x.rank() || grid.dim(-1) != axes || !is_float(grid.dtype())) {
    fail("the grid {} does not fit the input {}", to_string(grid.type()), to_string(x.type()));
  }
  b.require_eq(x.dim(0), grid.dim(0), "the batch sizes of the input and the grid");
  grid = b.widen(grid);
  Values positions;
  for (int axis = 0; axis < axes; ++axis) {
    const Value from_edge = b.add(b.move_axis(b.slice(grid, -1, axes - 1 - axis, 1), -1, 1), 1.0);
    const Dim& size = x.dim(2 + axis);
    const Value span = real_size(b, sampling.align_corners ? size - 1 : size, grid.dtype());
    const Value doubled = b.mul(from_edge, span);
    positions.push_back(b.mul(sampling.align_corners ? doubled : b.sub(doubled, 1.0), 0.5));
  }
  const Shape shape = with_sizes({x.dim(0), x.dim(1)}, std::span(grid.shape()).subspan(1, axes));
  if (is_float(x.dtype()) || sampling.interpolation == Interpolation::Nearest) {
    return b.narrow(sample(b, b.widen(x), positions, shape, sampling), x.dtype());
  }
  return b.cast(sample(b, b.cast(x, grid.dtype()), positions, shape, sampling), x.dtype());
}

Value affine_grid(Builder& b, Value theta, const Shape& spatial, bool align_corners) {
  const int axes = static_cast<int>(spatial.size());
  if (theta.rank() != 3 || theta.dim(1) != axes || theta.dim(2) != axes + 1) {
    fail("theta is {}; expected [N,{},{}]", to_string(theta.type()), axes, axes + 1);
  }
  const Value matrices = b.widen(theta);
  const DType dtype = matrices.dtype();
  Shape column_shape(axes + 2, 1);
  column_shape.front() = theta.dim(0);
  column_shape.back() = axes;
  const auto column = [&](int position) {
    return b.reshape(b.slice(matrices, 2, position, 1), column_shape);
  };

  Value grid = column(axes);
  for (int axis = 0; axis < axes; ++axis) {
    const Dim& size = spatial[axis];
    const Value doubled = b.mul(b.cast(b.iota(size, axis + 1, axes + 2), dtype), 2.0);
    const Value span = real_size(b, align_corners ? max(size - 1, 1) : size, dtype);
    const Value coordinate = b.sub(b.div(align_corners ? doubled : b.add(doubled, 1.0), span), 1.0);
    grid = b.add(grid, b.mul(coordinate, column(axes - 1 - axis)));
  }
  return b.narrow(grid, theta.dtype());
}

// Samples a column [C * taps] for each result position, and multiplies the weights by those.
Value deformable_conv(Builder& b, Value x, const DeformableConv& conv) {
  const int axes = x.rank() - 2;
  const auto spatial = [](Value v) { return std::span(v.shape()).subspan(2); };
  const Dim& batch = x.dim(0);
  const Dim taps = product(spatial(conv.weights));
  const auto result = spatial(conv.offsets);
  const Dim channels = per_group(x.dim(1), conv.offset_groups);
  b.require_eq(conv.weights.dim(1) * conv.groups, x.dim(1), "the channels of the weights and the input");

  // The space is [N, offset group, channel, tap, result...].
  const int rank = 4 + axes;
  const Shape per_tap = with_sizes({batch, conv.offset_groups, 1, taps}, result);
  const Value offsets =
      b.reshape(b.widen(conv.offsets), with_sizes({batch, conv.offset_groups, taps, axes}, result));
  const Shape tap_strides = dense_strides(spatial(conv.weights));
  Values positions;
  for (int axis = 0; axis < axes; ++axis) {
    const Value outer = b.div(b.iota(taps, 3, rank), b.size(tap_strides[axis]));
    const Value tap = b.apply(Fn::Rem, {outer, b.size(conv.weights.dim(2 + axis))});
    const Value corner = b.mul(b.iota(result[axis], 4 + axis, rank), b.size(conv.window.strides[axis]));
    const Value reach = b.mul(tap, b.size(conv.window.dilations[axis]));
    const Value regular = b.sub(b.add(corner, reach), b.size(conv.window.before[axis]));
    const Value offset = b.reshape(b.slice(offsets, 3, axis, 1), per_tap);
    positions.push_back(b.add(b.cast(regular, offset.dtype()), offset));
  }
  const Value grouped = b.reshape(b.widen(x), with_sizes({batch, conv.offset_groups, channels}, spatial(x)));
  Value columns =
      sample(b, grouped, positions, with_sizes({batch, conv.offset_groups, channels, taps}, result), {});
  if (conv.mask) columns = b.mul(columns, b.reshape(b.widen(conv.mask), per_tap));

  const Dim depth = conv.weights.dim(1) * taps;
  const Dim& filters = conv.weights.dim(0);
  const Value weights =
      b.reshape(b.widen(conv.weights), {conv.groups, per_group(filters, conv.groups), depth});
  const Value y = b.matmul(weights, b.reshape(columns, {batch, conv.groups, depth, product(result)}));
  return b.narrow(b.reshape(y, with_sizes({batch, filters}, result)), x.dtype());
}

}  // namespace mlpk::ops
