#include "packager/ops/integer.h"

#include <algorithm>
#include <cmath>

#include "formats/error.h"

namespace mlpk::ops {

using ir::Builder;
using ir::Dim;
using ir::Fn;
using ir::Operand;
using ir::Reduction;
using ir::Value;

namespace {

Value as_value(Builder& b, Operand operand, DType dtype) {
  return operand.value ? b.cast(operand.value, dtype) : b.scalar(dtype, operand.number);
}

Value centred(Builder& b, Integers x, DType dtype) {
  const Value wide = b.cast(x.stored, dtype);
  return x.zero == 0 ? wide : b.sub(wide, x.zero);
}

Value centred_weights(Builder& b, Integers weights) {
  return weights.zero == 0 ? weights.stored : centred(b, weights, DType::I16);
}

// The input's zero point is a constant's worth of each sum, which the bias takes.
Value finish(Builder& b, Value sums, int32_t zero, Value weights, Value bias, const Requantization& output) {
  if (zero != 0) {
    const Value totals =
        b.reduce(Reduction::Sum, b.cast(weights, DType::I32), ir::all_axes(weights.rank() - 1), false);
    const Value offset = b.mul(totals, -zero);
    bias = bias ? b.add(bias, offset) : offset;
  }
  return requantize(b, bias ? b.add(sums, bias) : sums, output);
}

// One number for each multiplier, as a scalar if they are all alike.
template <class Part>
Value parts(Builder& b, const std::vector<Multiplier>& multipliers, Part part) {
  ir::Ints values;
  for (const Multiplier& multiplier : multipliers) values.push_back(part(multiplier));
  if (std::ranges::count(values, values[0]) == std::ssize(values)) {
    return b.scalar(DType::I32, static_cast<double>(values[0]));
  }
  return b.constant(Tensor::from_ints(DType::I32, {std::ssize(values)}, values));
}

Value rescale_each(Builder& b, Value x, const std::vector<Multiplier>& all) {
  if (std::ranges::any_of(all, [](Multiplier m) { return m.shift > 0; })) {
    x = b.apply(Fn::Shl, {x, parts(b, all, [](Multiplier m) { return std::max(m.shift, 0); })});
  }
  x = high_product(b, x, parts(b, all, [](Multiplier m) { return m.mantissa; }));
  if (std::ranges::all_of(all, [](Multiplier m) { return m.shift >= 0; })) return x;
  return rounding_shift(b, x, parts(b, all, [](Multiplier m) { return std::max(-m.shift, 0); }));
}

}  // namespace

Multiplier to_multiplier(double real) {
  if (!std::isfinite(real)) fail("the scales give a multiplier of {}", real);
  int shift = 0;
  int64_t mantissa = std::llround(std::ldexp(std::frexp(real, &shift), 31));
  if (mantissa == int64_t{1} << 31) {
    mantissa /= 2;
    ++shift;
  }
  return shift < -31 ? Multiplier() : Multiplier{static_cast<int32_t>(mantissa), shift};
}

Value high_product(Builder& b, Value x, Operand y) {
  const Value product = b.mul(b.cast(x, DType::I64), as_value(b, y, DType::I64));
  return b.cast(b.apply(Fn::Shr, {b.add(product, 1 << 30), 31}), DType::I32);
}

Value rounding_shift(Builder& b, Value x, Operand count) {
  const Value bits = as_value(b, count, x.dtype());
  const Value mask = b.sub(b.apply(Fn::Shl, {1, bits}), 1);
  const Value threshold = b.add(b.apply(Fn::Shr, {mask, 1}), b.cast(b.lt(x, 0.0), x.dtype()));
  return b.add(b.apply(Fn::Shr, {x, bits}), b.cast(b.gt(b.both(x, mask), threshold), x.dtype()));
}

Value rescale(Builder& b, Value x, Multiplier multiplier) { return rescale_each(b, x, {multiplier}); }

Value requantize(Builder& b, Value sums, const Requantization& output) {
  const Value stored = b.add(rescale_each(b, sums, output.multipliers), output.zero);
  return b.cast(b.clamp(stored, output.low, output.high), output.dtype);
}

Value integer_conv(Builder& b, Integers x, Integers weights, Value bias, const PlacedWindow& placed,
                   int64_t groups, const Requantization& output) {
  ir::Window window = placed.window;
  if (x.zero != 0) {
    std::vector<Dim> before(x.stored.rank(), 0);
    std::vector<Dim> after = before;
    std::ranges::copy(window.before, before.begin() + 1);
    std::ranges::copy(placed.after, after.begin() + 1);
    std::ranges::fill(window.before, 0);
    x.stored = b.pad(x.stored, before, after, x.zero);
  }
  const Value taps = centred_weights(b, weights);
  return finish(b, b.conv(x.stored, taps, window, groups, placed.result), x.zero, taps, bias, output);
}

Value integer_dense(Builder& b, Integers x, Integers weights, Value bias, const Requantization& output) {
  const Value matrix = centred_weights(b, weights);
  return finish(b, b.matmul(x.stored, matrix), x.zero, matrix, bias, output);
}

Value integer_add(Builder& b, const Addend& left, const Addend& right, int headroom,
                  const Requantization& output) {
  const auto term = [&](const Addend& addend) {
    const Value raised = b.apply(Fn::Shl, {centred(b, addend.x, DType::I32), headroom});
    const Value scaled = rescale(b, raised, addend.multiplier);
    return addend.negated ? b.unary(Fn::Neg, scaled) : scaled;
  };
  const Value first = term(left);
  return requantize(b, b.add(first, term(right)), output);
}

Value integer_average_pool(Builder& b, Value x, const PlacedWindow& placed, int32_t low, int32_t high) {
  const auto sum = [&](Value terms) {
    return b.pool(Reduction::Sum, terms, placed.taps, placed.window, placed.result);
  };
  ir::Shape one_channel = x.shape();
  one_channel.front() = 1;
  one_channel.back() = 1;
  const Value sums = sum(b.cast(x, DType::I32));
  const Value counts = sum(b.full(DType::I32, one_channel, 1));
  const Value half = b.div(counts, 2);
  const Value mean = b.div(b.select(b.gt(sums, 0.0), b.add(sums, half), b.sub(sums, half)), counts);
  return b.cast(b.clamp(mean, low, high), x.dtype());
}

}  // namespace mlpk::ops
