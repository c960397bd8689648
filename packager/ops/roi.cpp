#include "packager/ops/roi.h"

#include <array>
#include <cmath>

#include "formats/base/error.h"
#include "packager/ops/sample.h"
#include "packager/ops/window.h"

namespace mlpk::ops {

using ir::kIndexed;

namespace {

// The columns of a box's low corner. The high corner's are two further on.
constexpr int kX = 0;
constexpr int kY = 1;

void check(Builder& b, Value x, const Regions& regions) {
  if (x.rank() != 4) fail("the input is {}; expected [N,C,H,W]", to_string(x.type()));
  if (regions.boxes.rank() != 2 || regions.boxes.dim(1) != 4 || regions.images.rank() != 1) {
    fail("expected a box and a batch index for each region, found {} and {}", to_string(regions.boxes.type()),
         to_string(regions.images.type()));
  }
  if (regions.height < 1 || regions.width < 1) {
    fail("the pooled size is {}x{}; expected at least 1x1", regions.height, regions.width);
  }
  b.require_eq(regions.boxes.dim(0), regions.images.dim(0), "the numbers of boxes and batch indices");
}

// `boxes` has a last axis of 4, which the result keeps with size 1.
Value edge(Builder& b, Value boxes, int column) { return b.slice(boxes, -1, column, 1); }

// How one axis of each box is divided.
struct Bins {
  Value start;
  Value size;
  Value samples;  // in each bin, as a float
};

Bins divide(Builder& b, Value boxes, int column, int64_t count, const RoiSampling& sampling) {
  const Value start = edge(b, boxes, column);
  Value extent = b.sub(edge(b, boxes, column + 2), start);
  if (!sampling.half_pixel) extent = b.max(extent, 1.0);
  const Value size = b.div(extent, static_cast<double>(count));
  if (sampling.samples > 0)
    return {start, size, b.scalar(size.dtype(), static_cast<double>(sampling.samples))};
  return {start, size, b.max(b.unary(Fn::Ceil, size), 0.0)};
}

Value sample_position(Builder& b, const Bins& bins, Value bin, Value sample) {
  const DType dtype = bins.size.dtype();
  const Value bin_start = b.add(bins.start, b.mul(b.cast(bin, dtype), bins.size));
  return b.add(bin_start, b.div(b.mul(b.add(b.cast(sample, dtype), 0.5), bins.size), bins.samples));
}

// The two elements around a position. Up to one element past the edge reads the edge, and further reads 0.
struct Neighbours {
  std::array<Value, 2> indices;
  std::array<Value, 2> weights;
  Value inside;
};

Neighbours neighbours(Builder& b, Value position, const Dim& size) {
  const Value end = real_size(b, size, position.dtype());
  const Value from_start = b.ge(position, -1.0);
  const Value inside = b.both(from_start, b.le(position, end));
  position = b.clamp(position, 0.0, b.sub(end, 1.0));
  const Value below = b.unary(Fn::Floor, position);
  const Value fraction = b.sub(position, below);
  return {{clamped_index(b, below, size), clamped_index(b, b.add(below, 1.0), size)},
          {b.sub(1.0, fraction), fraction},
          inside};
}

// Both x and `shape` have the channels last, so that each position reads a run of neighbouring elements.
Value bilinear(Builder& b, Value x, Value image, Value row, Value column, const Shape& shape, Fn combine) {
  const Neighbours rows = neighbours(b, row, x.dim(1));
  const Neighbours columns = neighbours(b, column, x.dim(2));
  Value result;
  for (size_t i = 0; i < 2; ++i) {
    for (size_t j = 0; j < 2; ++j) {
      const Value corner = b.gather(x, {kIndexed, kIndexed, kIndexed, static_cast<int>(shape.size()) - 1},
                                    {image, rows.indices[i], columns.indices[j]}, shape);
      const Value term = b.mul(b.mul(rows.weights[i], columns.weights[j]), corner);
      result = result ? b.apply(combine, {result, term}) : term;
    }
  }
  return b.select(b.both(rows.inside, columns.inside), result, 0.0);
}

// All samples at once, in the space [region, row, column, sample's row, sample's column, channel].
Value align_fixed(Builder& b, Value x, Value boxes, const Regions& regions, const RoiSampling& sampling) {
  const Dim& count = boxes.dim(0);
  const Shape space = {count, regions.height, regions.width, sampling.samples, sampling.samples, x.dim(3)};
  boxes = b.reshape(boxes, {count, 1, 1, 1, 1, 4});
  const auto position = [&](int column, int axis) {
    const Bins bins = divide(b, boxes, column, space[axis].upper(), sampling);
    const Value bin = b.iota(space[axis], axis, 6);
    return sample_position(b, bins, bin, b.iota(sampling.samples, axis + 2, 6));
  };
  const Value row = position(kY, 1);
  const Value column = position(kX, 2);
  const Value image = b.reshape(regions.images, {count, 1, 1, 1, 1, 1});
  const Value samples = bilinear(b, x, image, row, column, space, sampling.largest ? Fn::Max : Fn::Add);
  return sampling.largest ? b.reduce(Reduction::Max, samples, {3, 4}, false) : b.mean(samples, {3, 4}, false);
}

// One region, whose number of samples depends on its box: each trip takes one sample in every bin.
Value align_adaptive(Builder& b, Value x, Value box, Value image, const Regions& regions,
                     const RoiSampling& sampling) {
  const Shape space = {regions.height, regions.width, x.dim(3)};
  const Bins rows = divide(b, box, kY, regions.height, sampling);
  const Bins columns = divide(b, box, kX, regions.width, sampling);
  const Value count = b.mul(rows.samples, columns.samples);
  const Value across = b.cast(columns.samples, DType::I64);
  const Value trips = b.reshape(b.cast(count, DType::I64), {});
  const Value go_on = b.scalar(DType::Bool, 1);
  const Fn combine = sampling.largest ? Fn::Max : Fn::Add;
  const Value nothing = b.full(x.dtype(), space, sampling.largest ? -HUGE_VAL : 0);
  const Value total = b.loop(trips, go_on, {nothing}, 0, [&](const Values& parameters) {
    const Value sample_row = b.div(parameters[0], across);
    const Value sample_column = b.apply(Fn::Rem, {parameters[0], across});
    const Value row = sample_position(b, rows, b.iota(regions.height, 0, 3), sample_row);
    const Value column = sample_position(b, columns, b.iota(regions.width, 1, 3), sample_column);
    return Values{go_on,
                  b.apply(combine, {parameters[1], bilinear(b, x, image, row, column, space, combine)})};
  })[1];
  const Value pooled = sampling.largest ? total : b.div(total, count);
  return b.select(b.gt(count, 0.0), pooled, 0.0);
}

// The elements of one axis that each bin of a rounded box touches.
struct Span {
  Value first;
  Value count;
};

Span touched(Builder& b, Value box, int column, Value bin, const Dim& size) {
  const Value start = edge(b, box, column);
  const Value extent = b.max(b.add(b.sub(edge(b, box, column + 2), start), 1.0), 1.0);
  const Value bin_size = b.div(extent, real_size(b, bin.type().size(), box.dtype()));
  const auto border = [&](Fn rounding, Value bins) {
    const Value offset = b.unary(rounding, b.mul(bins, bin_size));
    return clamped_index(b, b.add(start, offset), size + 1);
  };
  bin = b.cast(bin, box.dtype());
  const Value first = border(Fn::Floor, bin);
  return {first, b.sub(border(Fn::Ceil, b.add(bin, 1.0)), first)};
}

// One region. Each trip takes one element of every bin, and a smaller bin repeats its last.
Value largest_in_bins(Builder& b, Value x, Value box, Value image, const Regions& regions) {
  const Shape space = {regions.height, regions.width, x.dim(3)};
  const Span rows = touched(b, box, kY, b.iota(regions.height, 0, 3), x.dim(1));
  const Span columns = touched(b, box, kX, b.iota(regions.width, 1, 3), x.dim(2));
  const auto longest = [&](const Span& span) {
    return b.cast(b.reduce(Reduction::Max, span.count, {0, 1, 2}, false), DType::I64);
  };
  const Value across = longest(columns);
  const Value go_on = b.scalar(DType::Bool, 1);
  const Value nothing = b.full(x.dtype(), space, -HUGE_VAL);
  const Value largest =
      b.loop(b.mul(longest(rows), across), go_on, {nothing}, 0, [&](const Values& parameters) {
        const auto position = [&](const Span& span, Fn part) {
          const Value step = b.cast(b.apply(part, {parameters[0], across}), DType::I32);
          return b.max(b.add(span.first, b.min(step, b.sub(span.count, 1.0))), 0.0);
        };
        const Value taken = b.gather(x, {kIndexed, kIndexed, kIndexed, 2},
                                     {image, position(rows, Fn::Div), position(columns, Fn::Rem)}, space);
        return Values{go_on, b.max(parameters[1], taken)};
      })[1];
  return b.select(b.gt(b.min(rows.count, columns.count), 0.0), largest, 0.0);
}

}  // namespace

Value roi_align(Builder& b, Value x, const Regions& regions, const RoiSampling& sampling) {
  check(b, x, regions);
  const Value wide = to_channels_last(b, b.widen(x));
  const auto result = [&](Value pooled) { return b.narrow(to_channels_first(b, pooled), x.dtype()); };
  const Value boxes = b.sub(b.mul(b.widen(regions.boxes), regions.scale), sampling.half_pixel ? 0.5 : 0.0);
  if (sampling.samples > 0) return result(align_fixed(b, wide, boxes, regions, sampling));
  const Values pooled = b.repeat(boxes.dim(0), {}, [&](const Values& parameters) {
    const Value box = b.take(boxes, parameters[0], 0);
    return Values{align_adaptive(b, wide, box, b.take(regions.images, parameters[0], 0), regions, sampling)};
  });
  return result(pooled[0]);
}

Value roi_max_pool(Builder& b, Value x, const Regions& regions) {
  check(b, x, regions);
  const Value wide = to_channels_last(b, b.widen(x));
  const Value scaled = b.mul(b.widen(regions.boxes), regions.scale);
  const Value magnitude = b.unary(Fn::Floor, b.add(b.unary(Fn::Abs, scaled), 0.5));
  const Value negated = b.unary(Fn::Neg, magnitude);
  const Value boxes = b.select(b.lt(scaled, 0.0), negated, magnitude);
  const Values pooled = b.repeat(boxes.dim(0), {}, [&](const Values& parameters) {
    const Value box = b.take(boxes, parameters[0], 0);
    return Values{largest_in_bins(b, wide, box, b.take(regions.images, parameters[0], 0), regions)};
  });
  return b.narrow(to_channels_first(b, pooled[0]), x.dtype());
}

}  // namespace mlpk::ops
