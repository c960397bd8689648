#include "packager/ops/fixed_point.h"

#include <cmath>

#include "packager/ops/integer.h"

namespace mlpk::ops::fixed {

namespace {

constexpr double kOne = INT32_MAX;  // as near as Q0 comes

double constant(double real, int integer_bits = 0) { return std::round(std::ldexp(real, 31 - integer_bits)); }

Value shl(Builder& b, Operand x, Operand count) { return b.apply(Fn::Shl, {x, count}); }
Value shr(Builder& b, Value x, Operand count) { return b.apply(Fn::Shr, {x, count}); }

Value saturating_shl(Builder& b, Value x, int count) {
  const double largest = INT32_MAX >> count;
  return b.select(b.gt(x, largest), kOne, shl(b, b.max(x, -largest - 1), count));
}

// For operands whose sum is not negative.
Value half_sum(Builder& b, Value x, double y) {
  return b.cast(shr(b, b.add(b.cast(x, DType::I64), y + 1), 1), DType::I32);
}

// Q0 in [-1/4, 0) -> Q0, by Taylor's series around -1/8.
Value exp_near_zero(Builder& b, Value a) {
  const Value x = b.add(a, constant(0.125));
  const Value x2 = high_product(b, x, x);
  const Value x3 = high_product(b, x2, x);
  const Value quarter_x4 = rounding_shift(b, high_product(b, x2, x2), 2);
  const Value tail =
      rounding_shift(b, b.add(high_product(b, b.add(quarter_x4, x3), constant(1.0 / 3)), x2), 1);
  const double centre = constant(std::exp(-0.125));
  return b.add(high_product(b, b.add(x, tail), centre), centre);
}

// 2 / (1 + x): Q0 -> Q2, by three of Newton's steps.
Value two_over_one_plus(Builder& b, Value x) {
  const Value half = half_sum(b, x, kOne);
  Value estimate = b.add(high_product(b, half, constant(-32.0 / 17, 2)), constant(48.0 / 17, 2));
  for (int step = 0; step < 3; ++step) {
    const Value error = b.sub(constant(1, 2), high_product(b, half, estimate));
    estimate = b.add(estimate, saturating_shl(b, high_product(b, estimate, error), 2));
  }
  return estimate;
}

Value one_over_one_plus(Builder& b, Value x) { return saturating_shl(b, two_over_one_plus(b, x), 1); }

Value minus_abs(Builder& b, Value x) { return b.min(x, b.unary(Fn::Neg, x)); }

// The logistic function at position / (24 * 2^bits), with 16 + bits fractional bits. Each entry of the table
// is raised by half of what a straight line to the next one falls short by.
Value interpolated_logistic(Builder& b, Value position, int bits, double beyond) {
  constexpr int kLast = 255;
  const auto exact = [](double i) { return 65536 / (1 + std::exp(-i / 24)); };
  Tensor table = Tensor::zeros(DType::U16, {kLast + 1});
  for (int i = 0; i < kLast; ++i) {
    const double shortfall = exact(i + 0.5) - (exact(i) + exact(i + 1)) / 2;
    table.set_double(i, std::round(exact(i) + shortfall / 2));
  }
  table.set_int(kLast, UINT16_MAX);
  const Value entries = b.constant(table);
  const Value whole = shr(b, position, bits);
  const Value index = b.min(whole, kLast - 1);
  const Value low = b.cast(b.take(entries, index, 0), DType::I32);
  const Value high = b.cast(b.take(entries, b.add(index, 1), 0), DType::I32);
  const Value rise = b.mul(b.apply(Fn::And, {position, std::ldexp(1, bits) - 1}), b.sub(high, low));
  return b.select(b.lt(whole, kLast), b.add(shl(b, low, bits), rise), beyond);
}

}  // namespace

Normalized normalize(Builder& b, Value x) {
  Value shift = b.scalar(DType::I32, 0);
  for (int bits = 16; bits > 0; bits /= 2) {
    const Value step = b.mul(b.cast(b.lt(x, 1 << (31 - bits)), DType::I32), bits);
    x = shl(b, x, step);
    shift = b.add(shift, step);
  }
  return {x, shift};
}

// What lies within a quarter is by series, and each higher bit multiplies that by a constant.
Value exp_of_negative(Builder& b, Value x, int integer_bits) {
  const double quarter = constant(0.25, integer_bits);
  const Value near = b.sub(b.apply(Fn::And, {x, quarter - 1}), quarter);
  const Value rest = b.sub(near, x);
  Value result = exp_near_zero(b, shl(b, near, integer_bits));
  for (int exponent = -2; exponent < integer_bits; ++exponent) {
    const double weight = std::ldexp(1, exponent);
    const Value clear = b.eq(b.apply(Fn::And, {rest, constant(weight, integer_bits)}), 0.0);
    result = b.select(clear, result, high_product(b, result, constant(std::exp(-weight))));
  }
  return b.select(b.eq(x, 0.0), kOne, result);
}

Value logistic(Builder& b, Value x) {
  const Value upper = one_over_one_plus(b, exp_of_negative(b, minus_abs(b, x), 4));
  return b.select(b.eq(x, 0.0), constant(0.5), b.select(b.gt(x, 0.0), upper, b.sub(kOne, upper)));
}

// Reading Q4 as Q5 doubles it.
Value tanh(Builder& b, Value x) {
  const Value ratio = two_over_one_plus(b, exp_of_negative(b, minus_abs(b, x), 5));
  const Value size = saturating_shl(b, b.sub(ratio, constant(1, 2)), 2);
  return b.select(b.eq(x, 0.0), 0.0, b.select(b.gt(x, 0.0), size, b.unary(Fn::Neg, size)));
}

Value reciprocal(Builder& b, Value mantissa) {
  return one_over_one_plus(b, shl(b, b.sub(mantissa, 1 << 30), 1));
}

// x is a power of sqrt(2) times r, near 2^(-1/4), whose logarithm is a rational function.
Value log(Builder& b, Value x) {
  constexpr double kRootHalf = 1518500250;
  constexpr double kFourthRootHalf = 1805811301;
  const auto times = [&](Value left, Operand right) { return high_product(b, left, right); };
  const auto power = [&](Value shift, double offset) {
    return b.add(shl(b, b.sub(12, shift), 25), constant(offset, 6));
  };
  const Normalized whole = normalize(b, x);
  const Value other_shift = normalize(b, times(x, kRootHalf)).shift;
  const Value other =
      b.cast(b.min(shl(b, b.cast(x, DType::I64), b.cast(other_shift, DType::I64)), kOne), DType::I32);
  const Value r = b.min(saturating_shl(b, times(whole.mantissa, kRootHalf), 1), other);
  const Value exponent = b.max(power(whole.shift, -0.75), power(other_shift, -0.25));

  const Value p = half_sum(b, r, kFourthRootHalf);
  const Value q = shl(b, b.sub(r, kFourthRootHalf), 1);
  const Value q2 = times(q, q);
  const Value above = b.add(times(q, r), times(times(q, q2), 117049297));
  const Value below = b.add(times(p, b.add(b.add(q, 1057819769), times(q2, 127690142))), times(q, 638450708));
  const Value fraction = times(rounding_shift(b, above, 6), one_over_one_plus(b, below));
  return saturating_shl(b, b.add(times(exponent, constant(std::log(2))), fraction), 1);
}

// n is scaled by a power of 4 into [2^27, 2^29). Five of Newton's steps in Q3 then give its inverse root.
Value divide_by_root(Builder& b, Value x, Value n, int bits) {
  const Value fours = b.sub(shr(b, normalize(b, b.max(n, 1)).shift, 1), 1);
  const Value scaled = b.select(b.lt(fours, 0.0), shr(b, n, 2), shl(b, n, shl(b, fours, 1)));
  const Value half = rounding_shift(b, shr(b, scaled, 1), 1);
  Value root = b.scalar(DType::I32, constant(1, 3));
  for (int step = 0; step < 5; ++step) {
    const Value cube = saturating_shl(b, high_product(b, high_product(b, root, root), root), 6);
    root = saturating_shl(b, b.sub(high_product(b, root, constant(1.5, 3)), high_product(b, half, cube)), 3);
  }
  root = shl(b, high_product(b, root, constant(std::sqrt(0.5))), b.max(b.sub(fours, 11), 0.0));
  const Value trivial = b.le(n, 1);
  const Value shift = b.add(b.select(trivial, 0.0, b.min(b.sub(fours, 11), 0.0)), bits);
  const Value product = high_product(b, shl(b, x, b.max(shift, 0.0)), b.select(trivial, kOne, root));
  return rounding_shift(b, product, b.max(b.unary(Fn::Neg, shift), 0.0));
}

Value logistic16(Builder& b, Value x) {
  const Value upper = interpolated_logistic(b, b.unary(Fn::Abs, x), 9, INT16_MAX << 10);
  const Value biased = b.select(b.lt(x, 0.0), b.sub((1 << 25) + 511, upper), b.add(upper, 512));
  return b.cast(shr(b, biased, 10), DType::I16);
}

// tanh(x) = 2 * logistic(2 * x) - 1
Value tanh16(Builder& b, Value x) {
  const Value size = b.sub(interpolated_logistic(b, b.unary(Fn::Abs, x), 8, UINT16_MAX << 8), 1 << 23);
  return b.cast(shr(b, b.select(b.lt(x, 0.0), b.sub(127, size), b.add(size, 128)), 8), DType::I16);
}

}  // namespace mlpk::ops::fixed
