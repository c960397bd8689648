#include "packager/ops/integer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "formats/base/error.h"
#include "packager/ops/quantized_layers.h"

namespace mlpk::ops {

namespace {

Value as_value(Builder& b, Operand operand, DType dtype) {
  return operand.value ? b.cast(operand.value, dtype) : b.scalar(dtype, operand.number);
}

// The input's zero point is a constant's worth of each sum, which the bias takes.
Value add_bias(Builder& b, Value sums, int32_t zero, Value weights, Value bias) {
  if (zero != 0) {
    const Value totals =
        b.reduce(Reduction::Sum, b.cast(weights, DType::I32), ir::all_axes(weights.rank() - 1), false);
    const Value offset = b.mul(totals, -zero);
    bias = bias ? b.add(bias, offset) : offset;
  }
  return bias ? b.add(sums, bias) : sums;
}

// One number for each multiplier, as a scalar if they are all alike.
template <class Part>
Value parts(Builder& b, const std::vector<Multiplier>& multipliers, Part part) {
  const Ints values = mapped<int64_t>(multipliers, part);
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

Value stored_values(Builder& b, Value steps, const Requantization& output) {
  return b.cast(b.clamp(b.add(steps, output.zero), output.low, output.high), output.dtype);
}

Value output_scales(Builder& b, const Requantization& output) {
  const Value scales =
      b.constant(Tensor::from_bytes(DType::F32, {std::ssize(output.scales)}, output.scales.data()));
  return output.scales.size() == 1 ? b.reshape(scales, {}) : scales;
}

// The padding is made of zero points, so that every sum has them all.
Value conv_sums(Builder& b, Integers x, Value taps, Value bias, ir::Window window, int64_t groups,
                const ir::Shape& spatial_result) {
  if (x.zero != 0)
    x.stored = pad_for_window(b, x.stored, x.zero, mapped<int64_t>(taps.shape(), &Dim::upper), window,
                              spatial_result);
  return add_bias(b, b.conv(x.stored, taps, window, groups, spatial_result), x.zero, taps, bias);
}

Value two_step_sum(Builder& b, const Addend& left, const Addend& right, int headroom,
                   const Requantization& output) {
  const auto term = [&](const Addend& addend) {
    const Value raised = b.apply(Fn::Shl, {centred(b, addend.x, DType::I32), static_cast<double>(headroom)});
    const Value scaled = rescale(b, raised, addend.multiplier);
    return addend.negated ? b.unary(Fn::Neg, scaled) : scaled;
  };
  const Value first = term(left);
  return requantize(b, b.add(first, term(right)), output);
}

// A filter with no window yet, if the weights and the bias are known.
std::optional<ir::QuantizedFilter> constant_filter(eval::Known& known, Integers x, Integers weights,
                                                   Value bias, const Requantization& output) {
  const std::optional<Tensor> taps = known.constant(weights.stored);
  const std::optional<Tensor> offsets = bias ? known.constant(bias) : Tensor();
  if (!taps || !offsets || (bias && bias.dtype() != DType::I32)) return std::nullopt;
  const ir::Ints numbers = offsets->to_ints();
  return ir::QuantizedFilter{.weights = *taps,
                             .bias = {numbers.begin(), numbers.end()},
                             .zero = x.zero,
                             .output = output,
                             .weight_zeros = std::vector(taps->shape().back(), weights.zero)};
}

// The i32 sum of each window, with no wider copy of the input where that can be avoided.
Value window_sums(Builder& b, Value x, const PlacedWindow& placed) {
  const ir::Shape spatial = spatial_shape(x);
  if (ir::product(placed.result) == 1 && ir::to_shape(placed.taps) == spatial &&
      std::ranges::count(placed.window.before, 0) == std::ssize(spatial) &&
      std::ranges::count(placed.window.dilations, 1) == std::ssize(spatial)) {
    ir::Axes axes = ir::all_axes(x.rank() - 1);
    axes.erase(axes.begin());
    return b.reduce(Reduction::Sum, b.cast(x, DType::I32), axes);
  }
  constexpr int64_t kMostOnes = 1 << 20;
  const std::optional<int64_t> channels = x.dim(-1).constant();
  if (channels && is_bytes(x.dtype()) && *channels <= kMostOnes / element_count(placed.taps)) {
    Extents shape = placed.taps;
    shape.insert(shape.end(), {1, *channels});
    const Tensor ones = Tensor::from_ints(DType::I8, shape, ir::Ints(element_count(shape), 1));
    if (const Value sums =
            quantized_conv(b, x, {.weights = ones, .window = placed.window}, *channels, placed.result))
      return sums;
  }
  return b.pool(Reduction::Sum, b.cast(x, DType::I32), placed.taps, placed.window, placed.result);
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
  if (output.rounding == ir::Rounding::TwoStep)
    return stored_values(b, rescale_each(b, sums, output.multipliers), output);
  return stored_values(b, b.unary(Fn::Round, b.mul(b.cast(sums, DType::F32), output_scales(b, output))),
                       output);
}

Value centred(Builder& b, Integers x, DType dtype) {
  const Value wide = b.cast(x.stored, dtype);
  return x.zero == 0 ? wide : b.sub(wide, x.zero);
}

Value signed_integers(Builder& b, Integers x) {
  if (x.zero == 0) return b.widen(x.stored);
  if (x.stored.dtype() == DType::I16) fail("an int16 tensor must have the zero point 0, but has {}", x.zero);
  return centred(b, x, DType::I16);
}

Value integer_conv(Builder& b, eval::Known& known, Integers x, Integers weights, Value bias,
                   const PlacedWindow& placed, int64_t groups, const Requantization& output) {
  const Value taps = signed_integers(b, weights);
  if (std::optional<ir::QuantizedFilter> filter = constant_filter(known, x, weights, bias, output)) {
    filter->window = placed.window;
    if (const Value layer = quantized_conv(b, x.stored, std::move(*filter), groups, placed.result))
      return layer;
  }
  return requantize(b, conv_sums(b, x, taps, bias, placed.window, groups, placed.result), output);
}

Value integer_dense(Builder& b, eval::Known& known, Integers x, Integers weights, Value bias,
                    const Requantization& output) {
  const Value matrix = signed_integers(b, weights);
  if (std::optional<ir::QuantizedFilter> filter = constant_filter(known, x, weights, bias, output)) {
    if (const Value layer = quantized_dense(b, x.stored, std::move(*filter))) return layer;
  }
  return requantize(b, add_bias(b, b.matmul(x.stored, matrix), x.zero, matrix, bias), output);
}

Value integer_add(Builder& b, const Addend& left, const Addend& right, int headroom,
                  const Requantization& output) {
  const ir::QuantizedSum sum{
      {{{left.x.zero, left.multiplier}, {right.x.zero, right.multiplier}}}, headroom, output};
  const Value layer =
      left.negated || right.negated ? Value() : quantized_add(b, left.x.stored, right.x.stored, sum);
  return layer ? layer : two_step_sum(b, left, right, headroom, output);
}

Value integer_average_pool(Builder& b, Value x, const PlacedWindow& placed, int32_t low, int32_t high) {
  ir::Shape one_channel = x.shape();
  one_channel.front() = 1;
  one_channel.back() = 1;
  const bool may_wrap = element_count(placed.taps) > INT32_MAX >> (8 * byte_size(x.dtype()));
  const Value sums =
      may_wrap ? b.pool(Reduction::Sum, b.cast(x, DType::I64), placed.taps, placed.window, placed.result)
               : window_sums(b, x, placed);
  const Value counts =
      b.pool(Reduction::Sum, b.full(sums.dtype(), one_channel, 1), placed.taps, placed.window, placed.result);
  const Value half = b.div(counts, 2);
  const Value mean = b.div(b.select(b.gt(sums, 0.0), b.add(sums, half), b.sub(sums, half)), counts);
  return b.cast(b.clamp(mean, low, high), x.dtype());
}

Value expand_quantized(Builder& b, const ir::Node& node, const ir::Values& inputs) {
  if (const auto* conv = node.as<ir::QuantizedConv>()) {
    const ir::QuantizedFilter& filter = *conv->filter;
    const ir::Shape& shape = node.types[0].shape;
    const int64_t filters = std::ssize(filter.bias);
    const Value sums = conv_sums(b, {inputs[0], filter.zero}, b.constant(filter.centred_weights()),
                                 b.constant(Tensor::from_bytes(DType::I32, {filters}, filter.bias.data())),
                                 filter.window, filter.groups, {shape[1], shape[2]});
    return filter.output ? requantize(b, sums, *filter.output) : sums;
  }
  if (!node.is<ir::QuantizedAdd>()) return {};
  const auto& [terms, headroom, output] = *node.as<ir::QuantizedAdd>()->sum;
  const Addend left{{inputs[0], terms[0].zero}, terms[0].multiplier};
  const Addend right{{inputs[1], terms[1].zero}, terms[1].multiplier};
  if (output.rounding == ir::Rounding::TwoStep) return two_step_sum(b, left, right, headroom, output);
  const Value first = b.mul(centred(b, left.x, DType::F32), terms[0].scale);
  const Value real = b.add(first, b.mul(centred(b, right.x, DType::F32), terms[1].scale));
  return stored_values(b, b.unary(Fn::Round, b.div(real, output_scales(b, output))), output);
}

}  // namespace mlpk::ops
