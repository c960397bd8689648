#include "packager/ops/resize.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "formats/base/error.h"
#include "formats/base/model_limits.h"
#include "packager/ops/movement.h"

namespace mlpk::ops {

namespace {

constexpr DType kPosition = DType::F32;

int64_t scaled_length(int64_t length, float scale) {
  const float scaled = static_cast<float>(length) * scale;
  if (scaled > static_cast<float>(model_limits::kTensorBytes))
    fail("an axis of {} scaled by {} is larger than any tensor", length, scale);
  return static_cast<int64_t>(scaled);
}

// Whether scaled_length() is n * p / q for every n from `first` to `last`. `scale` is the float nearest to p
// / q.
bool is_fraction(int64_t first, int64_t last, float scale, int64_t p, int64_t q) {
  constexpr int64_t kWholeFloats = int64_t{1} << 24;  // float32 holds every integer up to this one
  if (last > kWholeFloats) return false;
  const double error = static_cast<double>(scale) * static_cast<double>(q) / static_cast<double>(p) - 1;
  if (error == 0 && (std::has_single_bit(static_cast<uint64_t>(p)) || last * p <= kWholeFloats)) return true;
  // Here the two roundings move the product by less than 1 / q, so it can only miss a whole quotient from
  // below. It is rounded back up to that if it is short by under half a step.
  if (last * p < kWholeFloats / 4 && error > -0x1p-25) return true;

  constexpr int64_t kMostTried = 4096;
  if (last - first >= kMostTried) return false;
  for (int64_t n = first; n <= last; ++n) {
    if (scaled_length(n, scale) != n * p / q) return false;
  }
  return true;
}

// length * p / q, if some simple fraction gives scaled_length() for every value that the length can take.
std::optional<Dim> scaled_by_fraction(const Dim& length, float scale) {
  constexpr int64_t kLargestDenominator = 256;
  for (int64_t q = 1; q <= kLargestDenominator; ++q) {
    const int64_t p = std::llround(static_cast<double>(scale) * static_cast<double>(q));
    if (static_cast<float>(p) / static_cast<float>(q) != scale) continue;
    if (!is_fraction(std::max<int64_t>(length.lower(), 0), length.upper(), scale, p, q)) break;
    return floor_div(length * p, q);
  }
  return std::nullopt;
}

// [length]: where each of the result's elements lies on an input axis of `size`.
Value source_positions(Builder& b, const Dim& size, const ResizedAxis& axis, Alignment alignment) {
  const Value i = b.cast(b.iota(axis.length), kPosition);
  const Value length = real_size(b, axis.length, kPosition);
  const Value last = real_size(b, size - 1, kPosition);
  const Value several = b.gt(length, 1.0);
  const Value unshifted = b.div(b.add(i, 0.5), axis.scale);
  switch (alignment) {
    case Alignment::HalfPixel: return b.sub(unshifted, 0.5);
    case Alignment::HalfPixelSymmetric: {
      const Value width = real_size(b, size, kPosition);
      const Value shift = b.mul(b.mul(width, 0.5), b.sub(1.0, b.div(length, b.mul(width, axis.scale))));
      const auto wide = [&](Value x) { return b.cast(x, DType::F64); };
      return b.cast(b.sub(b.add(wide(shift), b.div(wide(b.add(i, 0.5)), wide(axis.scale))), 0.5), kPosition);
    }
    case Alignment::HalfPixelOrFirst: return b.select(several, b.sub(unshifted, 0.5), 0.0);
    case Alignment::HalfPixelUnshifted: return unshifted;
    case Alignment::Asymmetric: return b.div(i, axis.scale);
    case Alignment::Corners: return b.select(several, b.div(b.mul(i, last), b.sub(length, 1.0)), 0.0);
    case Alignment::Crop: {
      const Value steps = b.sub(length, 1.0);
      const Value along = b.div(b.mul(b.mul(i, b.sub(axis.end, axis.start)), last), steps);
      const Value middle = b.mul(b.mul(b.add(axis.start, axis.end), 0.5), last);
      return b.select(several, b.add(b.mul(axis.start, last), along), middle);
    }
  }
  bug("unknown alignment");
}

Value rounded(Builder& b, Value position, Rounding rounding, Value scale) {
  const Value down = b.unary(Fn::Floor, position);
  const Value up = b.unary(Fn::Ceil, position);
  // A tie that the division by the scale has moved by a last bit is still a tie, as in ONNX Runtime.
  constexpr double kTie = 1e-6;
  const Value past_half = b.sub(b.sub(position, down), 0.5);
  switch (rounding) {
    case Rounding::HalfDown: return b.select(b.le(past_half, kTie), down, up);
    case Rounding::HalfUp: return b.select(b.lt(past_half, -kTie), down, up);
    case Rounding::Down: return down;
    case Rounding::Up: return up;
    case Rounding::UpWhenShrinking: return b.select(b.lt(scale, 1.0), up, down);
  }
  bug("unknown rounding");
}

// Gives a tensor whose first axis stands for `axis` of x the trailing axes that make it broadcast so.
Value lined_up(Builder& b, Value table, Value x, int axis) {
  Shape shape = table.shape();
  shape.resize(shape.size() + x.rank() - 1 - axis, 1);
  return b.reshape(table, shape);
}

Value interpolate(Builder& b, Value x, Value positions, const ResizedAxis& axis, const Resizing& resizing) {
  const Dim& size = x.dim(axis.axis);
  const Dim radius = (resizing.antialias ? axis.shrinkage : 1) * interpolation_radius(resizing.interpolation);
  const Dim taps = radius * 2;

  // [length, taps]
  const Value position = b.unsqueeze(positions, 1);
  const Value steps = b.cast(b.sub(b.iota(taps), b.size(radius - 1)), kPosition);
  const Value sources = b.add(b.unary(Fn::Floor, position), steps);
  Value distances = b.sub(sources, position);
  if (resizing.antialias) distances = b.mul(distances, b.min(axis.scale, 1.0));
  Value weights = interpolation_weight(b, resizing.interpolation, distances, resizing.cubic_slope);
  if (resizing.exclude_outside) {
    const Value from_start = b.ge(sources, 0.0);
    weights = b.select(b.both(from_start, b.lt(sources, real_size(b, size, kPosition))), weights, 0.0);
  }
  if (resizing.antialias || resizing.exclude_outside) {
    const Value total = b.reduce(Reduction::Sum, weights, {1});
    weights = b.div(weights, b.select(b.eq(total, 0.0), 1.0, total));
  }
  weights = b.cast(weights, x.dtype());
  const Value indices = clamped_index(b, sources, size);

  // The taps of a widened filter reach past its ends, where a weight of zero must not pick up a NaN.
  const auto weighted = [&](Value elements, Value table) {
    const Value factors = lined_up(b, table, x, axis.axis);
    const Value products = b.mul(elements, factors);
    return resizing.antialias ? b.select(b.eq(factors, 0.0), 0.0, products) : products;
  };

  // A few taps are unrolled, which keeps the whole resize elementwise.
  constexpr int64_t kMostSpelledOut = 12;
  if (!taps.is_constant() || taps.upper() > kMostSpelledOut) {
    const Value terms = weighted(b.take(x, indices, axis.axis), weights);
    return b.reduce(Reduction::Sum, terms, {axis.axis + 1}, false);
  }
  Value sum;
  for (int64_t tap = 0; tap < taps.upper(); ++tap) {
    const auto column = [&](Value table) { return b.squeeze(b.slice(table, 1, tap, 1), 1); };
    const Value elements = b.take(x, column(indices), axis.axis);
    const Value term = weighted(elements, column(weights));
    sum = sum ? b.add(sum, term) : term;
  }
  return sum;
}

// How many times over the axis just repeats each element, if it does.
std::optional<int64_t> repetitions(const Dim& size, const ResizedAxis& axis, const Resizing& resizing) {
  const bool floored = resizing.rounding == Rounding::Down || resizing.rounding == Rounding::UpWhenShrinking;
  const bool to_nearest = resizing.rounding == Rounding::HalfDown || resizing.rounding == Rounding::HalfUp;
  const bool repeats = (resizing.alignment == Alignment::Asymmetric && floored) ||
                       (resizing.alignment == Alignment::HalfPixel && to_nearest);
  if (resizing.interpolation != Interpolation::Nearest || !repeats || !axis.whole_scale) return std::nullopt;
  return axis.length == size * *axis.whole_scale ? axis.whole_scale : std::nullopt;
}

// A gather along an inner axis costs the most, so it comes where the tensor is smallest: shrinking goes from
// the outside in, and growing then from the inside out.
std::vector<ResizedAxis> in_cheapest_order(std::vector<ResizedAxis> axes, Value x) {
  std::ranges::sort(axes, {}, [&](const ResizedAxis& axis) {
    return axis.length.upper() <= x.dim(axis.axis).upper() ? axis.axis : 2 * x.rank() - axis.axis;
  });
  return axes;
}

}  // namespace

ResizedAxis resized_to(Builder& b, Value x, int axis, const Dim& length) {
  b.require_le(0, length, "zero and a resized length");
  const Value scale = b.div(real_size(b, length, kPosition), real_size(b, x.dim(axis), kPosition));
  const auto ratio = x.dim(axis) == 0 ? std::nullopt : exact_div(length, x.dim(axis));
  return {axis, length, scale, max(ceil_div(x.dim(axis), max(length, 1)), 1),
          ratio ? ratio->constant() : std::nullopt};
}

ResizedAxis resized_by(Builder& b, Value x, int axis, float scale) {
  constexpr float kLargestScale = 1 << 20;
  if (!(scale >= 1 / kLargestScale && scale <= kLargestScale)) {
    fail("a scale is {}; expected one from 2^-20 to 2^20", scale);
  }
  const Dim& size = x.dim(axis);
  const Value factor = b.scalar(kPosition, scale);
  const Value exact = b.mul(real_size(b, size, kPosition), factor);
  std::optional<Dim> length =
      size.is_constant() ? scaled_length(size.upper(), scale) : scaled_by_fraction(size, scale);
  if (!length) {
    length =
        b.bind(b.cast(exact, DType::I64), "resized", scaled_length(std::max<int64_t>(size.lower(), 0), scale),
               scaled_length(size.upper(), scale));
  }
  const auto whole = scale == std::floor(scale) ? std::optional(static_cast<int64_t>(scale)) : std::nullopt;
  return {axis, *length, factor, static_cast<int64_t>(std::ceil(1 / static_cast<double>(scale))), whole};
}

Value resize(Builder& b, Value x, const std::vector<ResizedAxis>& axes, const Resizing& resizing) {
  if (axes.empty()) return x;
  const DType dtype = x.dtype();
  const bool nearest = resizing.interpolation == Interpolation::Nearest;
  const bool through_floats = !nearest && !is_float(dtype);
  x = through_floats ? b.cast(x, byte_size(dtype) > 2 ? DType::F64 : DType::F32) : b.widen(x);

  Value outside;
  for (const ResizedAxis& axis : in_cheapest_order(axes, x)) {
    const Dim& size = x.dim(axis.axis);
    if (const auto times = repetitions(size, axis, resizing)) {
      x = repeat_elements(b, x, axis.axis, *times);
      continue;
    }
    const Value positions = source_positions(b, size, axis, resizing.alignment);
    if (resizing.alignment == Alignment::Crop) {
      const Value before = b.lt(positions, 0.0);
      const Value after = b.gt(positions, real_size(b, size - 1, kPosition));
      const Value missed = lined_up(b, b.either(before, after), x, axis.axis);
      outside = outside ? b.either(outside, missed) : missed;
    }
    x = nearest ? b.take(x, clamped_index(b, rounded(b, positions, resizing.rounding, axis.scale), size),
                         axis.axis)
                : interpolate(b, x, positions, axis, resizing);
  }
  if (outside) x = b.select(outside, resizing.fill, x);
  return through_floats ? b.cast(b.unary(Fn::Round, x), dtype) : b.narrow(x, dtype);
}

}  // namespace mlpk::ops
