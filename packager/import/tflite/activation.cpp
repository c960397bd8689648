// Functions of one element. Those of quantised bytes become a table of 256 results.
#include <cmath>

#include "packager/import/tflite/quantized.h"
#include "packager/ops/fixed_point.h"
#include "packager/ops/math.h"

namespace mlpk::import::lite {
namespace {

template <Fn kFunction>
void function(Context& c) {
  c.output(c.builder().unary(kFunction, c.real(0)));
}

template <Value (*kFunction)(Builder&, Value)>
void composed(Context& c) {
  c.output(kFunction(c.builder(), c.real(0)));
}

template <Activation kActivation>
void clamp(Context& c) {
  Builder& b = c.builder();
  if (!c.is_quantized()) return c.output(activate(b, c.real(0), kActivation));
  const ops::Requantization output = to_output(c, {scale_ratio(c)}, kActivation);
  if (c.affine() == c.output_affine()) return c.output(b.clamp(c.input(0), output.low, output.high));
  c.output(tabulate(c, [&](Value x) { return ops::requantize(b, x, output); }));
}

void leaky_relu(Context& c) {
  Builder& b = c.builder();
  const auto slope = c.options().real("alpha");
  if (!c.is_quantized()) return c.output(ops::leaky_relu(b, c.real(0), slope));
  c.output(tabulate(c, [&](Value x) {
    const Value below = ops::requantize(b, x, to_output(c, {scale_ratio(c, slope)}));
    return b.select(b.lt(x, 0.0), below, ops::requantize(b, x, to_output(c, {scale_ratio(c)})));
  }));
}

void prelu(Context& c) {
  Builder& b = c.builder();
  if (!c.is_quantized()) {
    const Value x = c.real(0);
    return c.output(ops::leaky_relu(b, x, c.real(1)));
  }
  const Value x = centred(c, 0);
  const Value above = ops::requantize(b, x, to_output(c, {scale_ratio(c)}));
  const Value below =
      ops::requantize(b, b.mul(x, centred(c, 1)), to_output(c, {scale_ratio(c, c.affine(1).scale)}));
  c.output(b.select(b.lt(x, 0.0), below, above));
}

void absolute(Context& c) {
  Builder& b = c.builder();
  if (!c.is_quantized()) return function<Fn::Abs>(c);
  c.output(tabulate(
      c, [&](Value x) { return ops::requantize(b, b.unary(Fn::Abs, x), to_output(c, {scale_ratio(c)})); }));
}

// For a function that works in floats even on quantised values.
template <Value (*kFunction)(Builder&, Value)>
void tabulated(Context& c) {
  Builder& b = c.builder();
  if (!c.is_quantized()) return composed<kFunction>(c);
  c.output(tabulate(c, [&](Value x) {
    const Value y = kFunction(b, b.mul(b.cast(x, DType::F32), c.affine().scale));
    const Affine output = c.output_affine();
    return b.cast(b.add(round_away(b, b.mul(y, 1 / output.scale)), output.zero), c.output_dtype());
  }));
}

Value elu(Builder& b, Value x) { return ops::elu(b, x, 1); }
Value exponential(Builder& b, Value x) { return b.unary(Fn::Exp, x); }
Value square(Builder& b, Value x) { return b.mul(x, x); }
Value inverse_root(Builder& b, Value x) { return b.div(1, b.unary(Fn::Sqrt, x)); }

void gelu(Context& c) {
  c.options().flag("approximate") ? tabulated<ops::gelu_tanh>(c) : tabulated<ops::gelu>(c);
}

void rsqrt(Context& c) {
  constexpr int kBits = 20;
  Builder& b = c.builder();
  if (!c.is_quantized()) return composed<inverse_root>(c);
  const float divisor = std::sqrt(c.affine().scale) * c.output_affine().scale;
  const ops::Requantization output = to_output(c, {to_multiplier(std::ldexp(1 / divisor, -kBits))});
  c.output(tabulate(c, [&](Value x) {
    const Value roots = ops::fixed::divide_by_root(b, b.scalar(DType::I32, 1), x, kBits);
    return b.select(b.le(x, 0.0), output.high, ops::requantize(b, roots, output));
  }));
}

// In 16-bit fixed point: x times a ramp from 0 to 1.
Value hard_swish_of_bytes(const Context& c, Value x) {
  Builder& b = c.builder();
  const float fine_scale = c.affine().scale / 128;
  const Multiplier to_result = to_multiplier(fine_scale / c.output_affine().scale);
  const Multiplier to_ramp = to_multiplier(fine_scale / (3.0F / 32768));
  if (to_result.shift > 0 || to_ramp.shift > 16) fail("its input's scale is too large");
  const auto times = [&](Value value, Multiplier multiplier) {
    const auto mantissa = std::min<int64_t>((int64_t{multiplier.mantissa} + (1 << 15)) >> 16, INT16_MAX);
    return b.apply(Fn::Shr, {b.add(b.mul(value, static_cast<double>(mantissa)), 1 << 14), 15});
  };
  const auto raised = [&](Value value, int bits) {
    return b.clamp(b.mul(value, 1 << bits), INT16_MIN, INT16_MAX);
  };
  const Value fine = b.mul(x, 128);
  Value ramp = to_ramp.shift > 0 ? raised(times(raised(fine, to_ramp.shift - 1), to_ramp), 1)
                                 : ops::rounding_shift(b, times(fine, to_ramp), -to_ramp.shift);
  ramp = b.apply(Fn::Shr, {b.add(ramp, 1 << 15), 1});
  const Value product = b.div(b.mul(ramp, times(fine, to_result)), 1 << 15);
  return saturate(b, b.add(ops::rounding_shift(b, product, -to_result.shift), c.output_affine().zero),
                  c.output_dtype());
}

void hard_swish(Context& c) {
  if (!c.is_quantized() || c.input(0).dtype() == DType::I16) return composed<ops::hard_swish>(c);
  c.output(tabulate(c, [&](Value x) { return hard_swish_of_bytes(c, x); }));
}

// An int16 input in the steps that logistic16 and tanh16 take.
Value table_steps(const Context& c) {
  Builder& b = c.builder();
  double multiplier = static_cast<double>(c.affine().scale) * 4096 * 3;
  int shift = 0;
  for (; multiplier <= INT16_MAX / 2.0 && shift <= 30; ++shift) multiplier *= 2;
  // A scale within a thousandth of an octave of a power of two counts as that power.
  const double octaves = std::log2(c.affine().scale) + 12;
  if (std::abs(octaves) < 1e-3) return b.mul(centred(c, 0), 3);
  if (multiplier > UINT16_MAX) fail("its input's scale is too large");
  return b.apply(Fn::Shr,
                 {b.add(b.mul(centred(c, 0), std::trunc(multiplier)), std::floor(std::ldexp(0.5, shift))),
                  static_cast<double>(shift)});
}

// The logistic function and tanh have integer forms for the one output scale that converters give them.
template <Fn kFunction>
void squash(Context& c) {
  constexpr bool kIsTanh = kFunction == Fn::Tanh;
  Builder& b = c.builder();
  const DType dtype = c.input(0).dtype();
  if (!c.is_quantized() || c.output_dtype() != dtype) return function<kFunction>(c);
  if (dtype == DType::I16 && c.output_affine() == Affine{1.0F / 32768, 0}) {
    return c.output((kIsTanh ? ops::fixed::tanh16 : ops::fixed::logistic16)(b, table_steps(c)));
  }
  const Affine usual = kIsTanh ? Affine{1.0F / 128, 0} : Affine{1.0F / 256, -128};
  const Multiplier to_q4 = to_multiplier(std::ldexp(c.affine().scale, 27));
  if (dtype != DType::I8 || c.output_affine() != usual || to_q4.shift > 30) return function<kFunction>(c);
  const double radius = std::min(std::floor(std::ldexp(15, 27 - to_q4.shift)), 256.0);
  c.output(tabulate(c, [&](Value x) {
    const Value y = (kIsTanh ? ops::fixed::tanh : ops::fixed::logistic)(b, ops::rescale(b, x, to_q4));
    const Value inside = saturate(b, b.add(ops::rounding_shift(b, y, kIsTanh ? 24 : 23), usual.zero), dtype);
    return b.select(b.le(x, -radius), INT8_MIN, b.select(b.ge(x, radius), INT8_MAX, inside));
  }));
}

}  // namespace

std::vector<Operator> activation_operators() {
  return {
      Operator("ABS", absolute).integers(),
      Operator("CEIL", function<Fn::Ceil>),
      Operator("COS", function<Fn::Cos>),
      Operator("ELU", tabulated<elu>).integers(),
      Operator("EXP", tabulated<exponential>),
      Operator("FLOOR", function<Fn::Floor>),
      Operator("GELU", gelu).options("Gelu"),
      Operator("HARD_SWISH", hard_swish).integers(),
      Operator("LEAKY_RELU", leaky_relu).options("LeakyRelu").integers(),
      Operator("LOG", function<Fn::Log>),
      Operator("LOGISTIC", squash<Fn::Sigmoid>).integers(),
      Operator("NEG", function<Fn::Neg>),
      Operator("PRELU", prelu).integers(),
      Operator("RELU", clamp<Activation::Relu>).integers(),
      Operator("RELU6", clamp<Activation::Relu6>).integers(),
      Operator("RELU_0_TO_1", clamp<Activation::Relu0To1>).integers(),
      Operator("RELU_N1_TO_1", clamp<Activation::ReluMinus1To1>).integers(),
      Operator("ROUND", function<Fn::Round>),
      Operator("RSQRT", rsqrt).integers(),
      Operator("SIGN", composed<ops::sign>),
      Operator("SIN", function<Fn::Sin>),
      Operator("SQRT", function<Fn::Sqrt>),
      Operator("SQUARE", composed<square>),
      Operator("TANH", squash<Fn::Tanh>).integers(),
  };
}

}  // namespace mlpk::import::lite
