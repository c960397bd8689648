// Operators of two tensors, which broadcast.
#include <algorithm>
#include <cmath>

#include "packager/import/tflite/quantized.h"
#include "packager/ops/fixed_point.h"
#include "packager/ops/math.h"

namespace mlpk::import::lite {
namespace {

Value on_reals(const Context& c, Fn fn) { return c.builder().apply(fn, {c.real(0), c.real(1)}); }

// Addends are brought to one scale: twice the larger of theirs, with bits to spare below it.
double common_scale(const Context& c) { return 2.0 * std::max(c.affine(0).scale, c.affine(1).scale); }

ops::Addend addend(const Context& c, int index, bool negated = false) {
  return {integers(c, index), to_multiplier(c.affine(index).scale / common_scale(c)), negated};
}

template <Fn kFunction>
void add_or_subtract(Context& c) {
  Builder& b = c.builder();
  const Activation activation = activation_option(c);
  if (!c.is_quantized()) return c.output(activate(b, on_reals(c, kFunction), activation));
  const int headroom = c.input(0).dtype() == DType::I16 ? 15 : 20;
  const Multiplier multiplier =
      to_multiplier(common_scale(c) / std::ldexp(c.output_affine().scale, headroom));
  c.output(ops::integer_add(b, addend(c, 0), addend(c, 1, kFunction == Fn::Sub), headroom,
                            to_output(c, {multiplier}, activation)));
}

void multiply(Context& c) {
  Builder& b = c.builder();
  const Activation activation = activation_option(c);
  if (!c.is_quantized()) return c.output(activate(b, on_reals(c, Fn::Mul), activation));
  const Value product = b.apply(Fn::Mul, {centred(c, 0), centred(c, 1)});
  c.output(ops::requantize(b, product, to_output(c, {scale_ratio(c, c.affine(1).scale)}, activation)));
}

// Quantised: the dividend, shifted up as far as it goes, times the divisor's reciprocal.
void divide(Context& c) {
  Builder& b = c.builder();
  const Activation activation = activation_option(c);
  if (!c.is_quantized()) return c.output(activate(b, on_reals(c, Fn::Div), activation));
  const Multiplier ratio =
      to_multiplier(c.affine(0).scale / (static_cast<double>(c.affine(1).scale) * c.output_affine().scale));
  const ops::Requantization output = to_output(c, {ratio}, activation);
  const Value divisor = centred(c, 1);
  const Value sign = ops::sign(b, divisor);
  const Value dividend = b.mul(centred(c, 0), sign);
  const ops::fixed::Normalized below = ops::fixed::normalize(b, b.max(b.unary(Fn::Abs, divisor), 1));
  const Value headroom = ops::fixed::normalize(b, b.max(b.unary(Fn::Abs, dividend), 1)).shift;
  const Value quotient =
      ops::high_product(b, b.apply(Fn::Shl, {dividend, headroom}), ops::fixed::reciprocal(b, below.mantissa));
  const Value shift = b.sub(b.add(headroom, 30 - ratio.shift), below.shift);
  const Value scaled =
      ops::rounding_shift(b, ops::high_product(b, quotient, ratio.mantissa), b.clamp(shift, 0.0, 31));
  const Value stored = b.add(b.select(b.gt(shift, 31), 0.0, scaled), output.zero);
  c.output(b.cast(b.clamp(stored, output.low, output.high), output.dtype));
}

void squared_difference(Context& c) {
  Builder& b = c.builder();
  if (!c.is_quantized()) {
    const Value difference = on_reals(c, Fn::Sub);
    return c.output(b.mul(difference, difference));
  }
  const int headroom = c.input(0).dtype() == DType::I16 ? 0 : 7;
  const auto term = [&](int i) {
    return ops::rescale(b, b.mul(centred(c, i), 1 << headroom), addend(c, i).multiplier);
  };
  const Value difference = b.apply(Fn::Sub, {term(0), term(1)});
  const double ratio = common_scale(c) * common_scale(c) / std::ldexp(c.output_affine().scale, 2 * headroom);
  c.output(ops::requantize(b, b.mul(difference, difference), to_output(c, {to_multiplier(ratio)})));
}

template <Fn kFunction>
void on_stored(Context& c) {
  c.output(c.builder().apply(kFunction, {in_output_scale(c, 0), in_output_scale(c, 1)}));
}

void power(Context& c) { c.output(on_reals(c, Fn::Pow)); }

void floor_mod(Context& c) {
  const Value x = c.real(0);
  c.output(ops::floor_mod(c.builder(), x, c.real(1)));
}

void floor_div(Context& c) {
  Builder& b = c.builder();
  const Value x = c.real(0);
  const Value y = c.real(1);
  const Value quotient = b.div(x, y);
  if (is_float(x.dtype())) return c.output(b.unary(Fn::Floor, quotient));
  const Value remainder = b.apply(Fn::Rem, {x, y});
  c.output(b.select(b.eq(remainder, ops::floor_mod(b, x, y)), quotient, b.sub(quotient, 1)));
}

// A count past the width shifts by all but one bit, and a negative one by none.
void right_shift(Context& c) {
  Builder& b = c.builder();
  c.output(b.apply(Fn::Shr, {c.input(0), b.clamp(c.input(1), 0.0, info(c.input(0).dtype()).bits - 1)}));
}

// Quantised values are compared as real numbers with 8 fractional bits.
template <Fn kFunction, int kLeft = 0, bool kNegated = false>
void compare(Context& c) {
  Builder& b = c.builder();
  const auto operand = [&](int index) {
    if (!c.is_quantized(index) || byte_size(c.input(index).dtype()) > 1 || !c.is_quantized(1 - index) ||
        std::max(c.affine(0).scale, c.affine(1).scale) >= 1) {
      return c.real(index);
    }
    return ops::rescale(b, b.mul(centred(c, index), 256), to_multiplier(c.affine(index).scale));
  };
  const Value holds = b.apply(kFunction, {operand(kLeft), operand(1 - kLeft)});
  c.output(kNegated ? b.unary(Fn::Not, holds) : holds);
}

void logical_not(Context& c) { c.output(c.builder().unary(Fn::Not, c.input(0))); }

// In the first version a vector of conditions chooses whole rows.
template <bool kByRows>
void choose(Context& c) {
  Builder& b = c.builder();
  Value condition = c.input(0);
  if (kByRows && condition.rank() == 1) {
    while (condition.rank() < c.input(1).rank()) condition = b.unsqueeze(condition, -1);
  }
  c.output(b.apply(Fn::Select, {condition, in_output_scale(c, 1), in_output_scale(c, 2)}));
}

}  // namespace

std::vector<Operator> arithmetic_operators() {
  return {
      Operator("ADD", add_or_subtract<Fn::Add>).options("Add").integers(),
      Operator("BITWISE_XOR", on_stored<Fn::Xor>).moves(),
      Operator("DIV", divide).options("Div").integers(),
      Operator("EQUAL", compare<Fn::Eq>).integers(),
      Operator("FLOOR_DIV", floor_div),
      Operator("FLOOR_MOD", floor_mod),
      Operator("GREATER", compare<Fn::Lt, 1>).integers(),
      Operator("GREATER_EQUAL", compare<Fn::Le, 1>).integers(),
      Operator("LESS", compare<Fn::Lt>).integers(),
      Operator("LESS_EQUAL", compare<Fn::Le>).integers(),
      Operator("LOGICAL_AND", on_stored<Fn::And>).moves(),
      Operator("LOGICAL_NOT", logical_not).moves(),
      Operator("LOGICAL_OR", on_stored<Fn::Or>).moves(),
      Operator("MAXIMUM", on_stored<Fn::Max>).moves(),
      Operator("MINIMUM", on_stored<Fn::Min>).moves(),
      Operator("MUL", multiply).options("Mul").integers(),
      Operator("NOT_EQUAL", compare<Fn::Eq, 0, true>).integers(),
      Operator("POW", power),
      Operator("RIGHT_SHIFT", right_shift).moves(),
      Operator("SELECT", choose<true>).moves(),
      Operator("SELECT_V2", choose<false>).moves(),
      Operator("SQUARED_DIFFERENCE", squared_difference).integers(),
      Operator("SUB", add_or_subtract<Fn::Sub>).options("Sub").integers(),
  };
}

}  // namespace mlpk::import::lite
