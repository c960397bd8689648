#include "packager/eval/interval.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "packager/eval/elements.h"

namespace mlpk::eval {
namespace {

using ir::Fn;
using Real = long double;
using Intervals = std::span<const Interval>;

constexpr Interval kUnbounded = {-HUGE_VALL, HUGE_VALL, true};

Interval point(Real x) { return std::isnan(x) ? kUnbounded : Interval{x, x}; }

bool is_finite(const Interval& x) { return std::isfinite(x.low) && std::isfinite(x.high) && !x.may_be_nan; }

// For a function that is monotonic in each operand.
template <class Function>
Interval corners(const Interval& a, const Interval& b, Function function) {
  Interval result = hull(hull(point(function(a.low, b.low)), point(function(a.low, b.high))),
                         hull(point(function(a.high, b.low)), point(function(a.high, b.high))));
  result.may_be_nan = result.may_be_nan || a.may_be_nan || b.may_be_nan;
  return result;
}

Interval product(const Interval& a, const Interval& b) {
  return is_finite(a) && is_finite(b) ? corners(a, b, std::multiplies()) : kUnbounded;
}

Interval truncated(const Interval& x) { return {std::trunc(x.low), std::trunc(x.high)}; }

Interval magnitude(const Interval& x) {
  return {std::max({x.low, -x.high, Real{0}}), std::max(-x.low, x.high), x.may_be_nan};
}

Interval quotient(const Interval& a, const Interval& b, DType dtype) {
  if (b.low > 0 || b.high < 0) {
    const Interval exact = corners(a, b, std::divides());
    return is_float(dtype) ? exact : truncated(exact);
  }
  if (is_float(dtype)) return kUnbounded;
  return b.low == 0 ? hull(a, point(0)) : Interval{-magnitude(a).high, magnitude(a).high};
}

Interval remainder(const Interval& a, const Interval& b) {
  const Real largest = std::max(magnitude(b).high - 1, Real{0});
  return {std::clamp(a.low, -largest, Real{0}), std::clamp(a.high, Real{0}, largest)};
}

Interval elementwise(Fn fn, Intervals inputs, DType dtype) {
  const Interval& a = inputs.front();
  const Interval& b = inputs.back();
  switch (fn) {
    case Fn::Neg: return {-a.high, -a.low, a.may_be_nan};
    case Fn::Abs: return magnitude(a);
    case Fn::Floor: return {std::floor(a.low), std::floor(a.high), a.may_be_nan};
    case Fn::Ceil: return {std::ceil(a.low), std::ceil(a.high), a.may_be_nan};
    case Fn::Round: return {std::nearbyint(a.low), std::nearbyint(a.high), a.may_be_nan};
    case Fn::Sqrt: return corners(a, a, [](Real x, Real) { return std::sqrt(x); });
    case Fn::Add: return corners(a, b, std::plus());
    case Fn::Sub: return corners(a, b, std::minus());
    case Fn::Mul: return product(a, b);
    case Fn::Div: return quotient(a, b, dtype);
    case Fn::Rem: return is_float(dtype) ? kUnbounded : remainder(a, b);
    case Fn::Min: return corners(a, b, [](Real x, Real y) { return std::min(x, y); });
    case Fn::Max: return corners(a, b, [](Real x, Real y) { return std::max(x, y); });
    case Fn::Select: return hull(inputs[1], b);
    default: return kUnbounded;
  }
}

Interval interval_cast(const Interval& x, DType from, DType to) {
  if (to == DType::Bool) return kUnbounded;
  if (!is_float(from) || is_float(to)) return x;
  const Interval limits = whole_range(to);
  const Interval saturated = {std::clamp(x.low, limits.low, limits.high),
                              std::clamp(x.high, limits.low, limits.high)};
  return truncated(x.may_be_nan ? hull(saturated, point(0)) : saturated);
}

// Of a reduction over a number of elements that lies in `count`.
Interval reduced(ir::Reduction reduction, const Interval& x, const Interval& count, DType dtype) {
  if (reduction == ir::Reduction::Sum) return is_float(dtype) ? kUnbounded : product(x, count);
  if (reduction == ir::Reduction::Product) {
    if (is_float(dtype) || x.low < 0) return kUnbounded;
    return {std::min(x.low, Real{1}), std::pow(std::max(x.high, Real{1}), count.high)};
  }
  if (count.low > 0) return x;
  return hull(x, point(reduction == ir::Reduction::Min ? whole_range(dtype).high : whole_range(dtype).low));
}

Interval positions(const ir::Dim& size) { return {0, std::max(interval_of(size).high - 1, Real{0})}; }

// Before rounding or wrapping to the value's type.
Interval ideal_interval(ir::Value value, Intervals inputs) {
  const DType dtype = value.dtype();
  if (const auto* op = value.as<ir::Elementwise>()) return elementwise(op->fn, inputs, dtype);
  if (value.as<ir::Cast>()) return interval_cast(inputs[0], value.input(0).dtype(), dtype);
  if (value.as<ir::Iota>()) return positions(value.dim(0));
  if (value.as<ir::Sort>()) return positions(value.input(0).dim(-1));
  if (const auto* op = value.as<ir::ArgReduce>()) return positions(value.input(0).dim(op->axis));
  if (value.as<ir::Compact>()) return positions(value.input(0).dim(0) + value.index);
  if (value.as<ir::Loop>() && value.index == 0) return {0, std::max(inputs[0].high, Real{0})};
  if (const auto* op = value.as<ir::Reduce>()) {
    ir::Dim count = 1;
    for (const int axis : op->axes) count = count * value.input(0).dim(axis);
    return reduced(op->combine, inputs[0], interval_of(count), dtype);
  }
  if (const auto* op = value.as<ir::Scan>()) {
    return reduced(op->combine, inputs[0], {1, positions(value.dim(op->axis)).high + 1}, dtype);
  }
  if (value.is<ir::Reshape, ir::Transpose, ir::Broadcast, ir::Slice, ir::Gather>()) {
    return inputs[0];
  }
  if (const auto* op = value.as<ir::Scatter>(); op && op->combine == ir::Reduction::Replace) {
    return hull(inputs[0], inputs[1]);
  }
  if (value.is<ir::Concat, ir::Pad>()) return std::accumulate(inputs.begin(), inputs.end(), inputs[0], hull);
  return kUnbounded;
}

}  // namespace

Interval whole_range(DType dtype) {
  if (is_float(dtype)) return kUnbounded;
  return {static_cast<Real>(min_value(dtype)), static_cast<Real>(max_value(dtype))};
}

Interval hull(const Interval& a, const Interval& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high), a.may_be_nan || b.may_be_nan};
}

Interval interval_of(const Tensor& tensor) {
  return in_domain(tensor.dtype(), [&]<class T>(T) {
    const std::vector<T> elements = read_all<T>(tensor);
    Interval result = point(elements.empty() ? 0 : elements[0]);
    for (const T element : elements) result = hull(result, point(element));
    return result;
  });
}

Interval interval_of(const ir::Dim& dim) {
  return {static_cast<Real>(dim.lower()), static_cast<Real>(dim.upper())};
}

Interval evaluate_interval(ir::Value value, std::span<const Interval> inputs) {
  const Interval ideal = ideal_interval(value, inputs);
  // Rounding keeps order, so it takes the bounds to the bounds. For f64 they move outwards by a step, as
  // they have already been rounded once to a type that is not twice as precise.
  if (value.dtype() == DType::F32)
    return {static_cast<float>(ideal.low), static_cast<float>(ideal.high), ideal.may_be_nan};
  if (value.dtype() == DType::F64) {
    const auto outwards = [](Real x, double direction) {
      const auto nearest = static_cast<double>(x);
      return nearest == x ? nearest : std::nextafter(nearest, direction);
    };
    return {outwards(ideal.low, -HUGE_VAL), outwards(ideal.high, HUGE_VAL), ideal.may_be_nan};
  }
  const Interval limits = whole_range(value.dtype());
  return is_float(value.dtype()) || hull(ideal, limits) != limits ? limits : ideal;
}

}  // namespace mlpk::eval
