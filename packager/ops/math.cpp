#include "packager/ops/math.h"

#include <array>
#include <cmath>
#include <numbers>

#include "packager/ops/movement.h"

namespace mlpk::ops {

namespace {

// Above this, x * x + 1 rounds to x * x even in f64, and the square may overflow in f32.
constexpr double kHuge = 1e9;

Value with_sign_of(Builder& b, Value magnitude, Value x) {
  return b.select(b.lt(x, 0.0), b.unary(Fn::Neg, magnitude), magnitude);
}

// exp(|x|) / 2, without overflowing before the result does.
Value half_exp(Builder& b, Value magnitude) {
  const Value root = b.unary(Fn::Exp, b.mul(magnitude, 0.5));
  return b.mul(b.mul(root, 0.5), root);
}

Value log_of_twice(Builder& b, Value x) { return b.add(b.unary(Fn::Log, x), std::numbers::ln2); }

// If `sum` is the sum of exp(x - max(x)) over the same axes, x - max(x).
Value exponents_under_their_maximum(Value sum) {
  const auto* summed = sum.as<ir::Reduce>();
  if (summed == nullptr || summed->combine != ir::Reduction::Sum || !is(sum.input(0), Fn::Exp)) return {};
  const Value shifted = sum.input(0).input(0);
  if (!is(shifted, Fn::Sub)) return {};
  const Value largest = shifted.input(1);
  const auto* reduced = largest.as<ir::Reduce>();
  const bool matches = reduced != nullptr && *reduced == ir::Reduce{ir::Reduction::Max, summed->axes} &&
                       largest.input(0) == shifted.input(0);
  return matches ? shifted : Value();
}

}  // namespace

Value relu(Builder& b, Value x) { return b.max(x, 0.0); }

Value leaky_relu(Builder& b, Value x, ir::Operand slope) {
  return b.select(b.lt(x, 0.0), b.mul(x, slope), x);
}

Value elu(Builder& b, Value x, double alpha) {
  return b.select(b.lt(x, 0.0), b.mul(b.unary(Fn::Expm1, x), alpha), x);
}

Value hard_sigmoid(Builder& b, Value x, double alpha, double beta) {
  return b.clamp(b.add(b.mul(x, alpha), beta), 0.0, 1.0);
}

Value hard_swish(Builder& b, Value x) { return b.mul(x, hard_sigmoid(b, x, 1.0 / 6, 0.5)); }

Value softplus(Builder& b, Value x) {
  const Value tail = b.unary(Fn::Exp, b.unary(Fn::Neg, b.unary(Fn::Abs, x)));
  return b.add(relu(b, x), b.unary(Fn::Log1p, tail));
}

Value swish(Builder& b, Value x, double alpha) {
  return b.mul(x, b.unary(Fn::Sigmoid, alpha == 1 ? x : b.mul(x, alpha)));
}

Value gelu(Builder& b, Value x) {
  return b.mul(b.mul(x, 0.5), b.add(b.unary(Fn::Erf, b.mul(x, std::numbers::sqrt2 / 2)), 1.0));
}

// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u.
Value gelu_tanh(Builder& b, Value x) {
  const double scale = 2 * std::sqrt(2 / std::numbers::pi);
  const Value twice_u = b.mul(x, b.add(b.mul(b.mul(x, x), 0.044715 * scale), scale));
  return b.mul(x, b.unary(Fn::Sigmoid, twice_u));
}

// The largest term of such a sum is 1, beside which the others would be rounded away. So the ones are counted
// apart, and the first is left to log1p.
Value log(Builder& b, Value x) {
  const Value shifted = exponents_under_their_maximum(x);
  if (!shifted) return b.unary(Fn::Log, x);
  const ir::Axes& axes = x.as<ir::Reduce>()->axes;
  // Each sum has a comparison of its own, so that neither is stored.
  const Value ones = b.reduce(ir::Reduction::Sum, b.cast(b.ge(shifted, 0.0), x.dtype()), axes);
  const Value rest = b.reduce(ir::Reduction::Sum, b.select(b.eq(shifted, 0.0), 0.0, x.input(0)), axes);
  return b.unary(Fn::Log1p, b.add(b.sub(ones, 1.0), rest));
}

Value log_softmax(Builder& b, Value x, int axis) {
  const Value wide = b.widen(x);
  const Value shifted = b.sub(wide, b.reduce(ir::Reduction::Max, wide, {axis}));
  const Value sums = b.reduce(ir::Reduction::Sum, b.unary(Fn::Exp, shifted), {axis});
  return b.narrow(b.sub(shifted, log(b, sums)), x.dtype());
}

Value accumulate(Builder& b, ir::Reduction combine, Value x, int axis, bool exclusive, bool backwards) {
  if (backwards) x = b.reverse(x, axis);
  if (exclusive) x = pad_with(b, x, axis, 1, -1, combine == ir::Reduction::Sum ? 0 : 1);
  x = b.scan(combine, x, axis);
  return backwards ? b.reverse(x, axis) : x;
}

// Each step joins every running total with the one that is twice as far back as before.
Value log_cumulative_sum_exp(Builder& b, Value x, int axis) {
  for (int64_t distance = 1; distance < x.dim(axis).upper(); distance *= 2) {
    const Value earlier = pad_with(b, x, axis, distance, -distance, -HUGE_VAL);
    const Value gap = b.select(b.eq(x, earlier), 0.0, b.unary(Fn::Abs, b.sub(x, earlier)));
    x = b.add(b.max(x, earlier), b.unary(Fn::Log1p, b.unary(Fn::Exp, b.unary(Fn::Neg, gap))));
  }
  return x;
}

Value is_nan(Builder& b, Value x) { return b.unary(Fn::Not, b.eq(x, x)); }

Value sign(Builder& b, Value x) {
  const Value not_positive = is_unsigned(x.dtype()) ? x : b.select(b.lt(x, 0.0), -1.0, x);
  return b.select(b.gt(x, 0.0), 1.0, not_positive);
}

Value floor_mod(Builder& b, Value x, Value y) {
  const Value rest = b.apply(Fn::Rem, {x, y});
  if (is_unsigned(x.dtype())) return rest;
  const Value is_negative = b.lt(y, 0.0);
  const Value signs_differ = b.select(is_negative, b.gt(rest, 0.0), b.lt(rest, 0.0));
  const Value moved = b.select(signs_differ, b.add(rest, y), rest);
  return is_float(x.dtype())
             ? b.select(b.eq(rest, 0.0), b.select(is_negative, b.scalar(x.dtype(), -0.0), 0.0), moved)
             : moved;
}

Value tan(Builder& b, Value x) { return b.div(b.unary(Fn::Sin, x), b.unary(Fn::Cos, x)); }

Value asin(Builder& b, Value x) {
  return b.unary(Fn::Atan, b.div(x, b.unary(Fn::Sqrt, b.mul(b.sub(1.0, x), b.add(x, 1.0)))));
}

Value acos(Builder& b, Value x) {
  if (x.dtype() == DType::F64)
    return b.mul(b.unary(Fn::Atan, b.unary(Fn::Sqrt, b.div(b.sub(1.0, x), b.add(x, 1.0)))), 2.0);
  // acos(a) = sqrt(1 - a) P(a) from 0 to 1, to 2e-8: Abramowitz and Stegun, 4.4.46.
  constexpr std::array kTerms = {1.5707963050, -0.2145988016, 0.0889789874, -0.0501743046,
                                 0.0308918810, -0.0170881256, 0.0066700901, -0.0012624911};
  const Value size = b.unary(Fn::Abs, x);
  const Value square = b.mul(x, x);
  // The even and the odd terms apart, so that neither waits for the other.
  const auto half = [&](int last) {
    Value sum = b.scalar(x.dtype(), kTerms[last]);
    for (int term = last - 2; term >= 0; term -= 2) sum = b.add(b.mul(sum, square), kTerms[term]);
    return sum;
  };
  const Value odd = b.mul(half(7), size);
  const Value root = b.unary(Fn::Sqrt, b.sub(1.0, size));
  const Value angle = b.mul(b.add(half(6), odd), root);
  const Value opposite = b.sub(std::numbers::pi, angle);
  return b.select(b.lt(x, 0.0), opposite, angle);
}

Value sinh(Builder& b, Value x) {
  const Value magnitude = b.unary(Fn::Abs, x);
  const Value grown = b.unary(Fn::Expm1, magnitude);
  const Value small = b.mul(b.add(grown, b.div(grown, b.add(grown, 1.0))), 0.5);
  return with_sign_of(b, b.select(b.gt(grown, kHuge), half_exp(b, magnitude), small), x);
}

Value cosh(Builder& b, Value x) {
  const Value half = half_exp(b, b.unary(Fn::Abs, x));
  return b.add(half, b.div(0.25, half));
}

Value asinh(Builder& b, Value x) {
  const Value magnitude = b.unary(Fn::Abs, x);
  const Value square = b.mul(x, x);
  const Value excess = b.div(square, b.add(b.unary(Fn::Sqrt, b.add(square, 1.0)), 1.0));
  const Value small = b.unary(Fn::Log1p, b.add(magnitude, excess));
  return with_sign_of(b, b.select(b.gt(magnitude, kHuge), log_of_twice(b, magnitude), small), x);
}

Value acosh(Builder& b, Value x) {
  const Value less_one = b.sub(x, 1.0);
  const Value root = b.mul(b.unary(Fn::Sqrt, less_one), b.unary(Fn::Sqrt, b.add(x, 1.0)));
  return b.select(b.gt(x, kHuge), log_of_twice(b, x), b.unary(Fn::Log1p, b.add(less_one, root)));
}

Value atanh(Builder& b, Value x) {
  const Value magnitude = b.unary(Fn::Abs, x);
  const Value ratio = b.div(b.mul(magnitude, 2.0), b.sub(1.0, magnitude));
  return with_sign_of(b, b.mul(b.unary(Fn::Log1p, ratio), 0.5), x);
}

}  // namespace mlpk::ops
