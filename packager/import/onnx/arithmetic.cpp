// Elementwise maths, comparison and logic.
#include <cmath>

#include "packager/import/onnx/context.h"
#include "packager/ops/math.h"

namespace mlpk::import {
namespace {

template <Fn F>
void unary(Context& c) {
  c.output(c.builder().unary(F, c.input(0)));
}

template <Value (*Function)(Builder&, Value)>
void composed(Context& c) {
  c.output(Function(c.builder(), c.input(0)));
}

// Before opset 7 the second operand broadcasts only on request, and may line up with any axis of the first.
Value second_operand(Context& c) {
  const Value y = c.input(1);
  if (c.opset() >= 7) return y;
  const bool broadcasts = c.flag_attr("broadcast");
  if (!c.has_attr("axis")) return y;
  const int rank = c.input(0).rank();
  const int axis = c.axis_attr("axis", 0, rank);
  Shape shape = y.shape();
  if (broadcasts && axis + y.rank() < rank) shape.resize(rank - axis, 1);
  return c.builder().reshape(y, shape);
}

template <Fn F>
void binary(Context& c) {
  c.output(c.builder().apply(F, {c.input(0), second_operand(c)}));
}

template <Fn F>
void swapped(Context& c) {
  c.output(c.builder().apply(F, {second_operand(c), c.input(0)}));
}

// ONNX has no atan2, so exporters write Atan(y / x) and then correct the quadrant. Frameworks define atan2(0,
// 0) as 0, where the quotient is NaN. Whether an engine meets it depends on its rounding, as in an STFT of
// silence.
void arctangent(Context& c) {
  Builder& b = c.builder();
  Value slope = c.input(0);
  if (is(slope, Fn::Div)) {
    const Values& parts = slope.node->inputs;
    slope = b.select(b.eq(b.add(b.unary(Fn::Abs, parts[0]), b.unary(Fn::Abs, parts[1])), 0.0), 0.0, slope);
  }
  c.output(b.unary(Fn::Atan, slope));
}

// Against constant strings, both sides become positions among those.
void equal(Context& c) {
  if (!c.datum(0).holds_strings() || !c.datum(1).holds_strings()) return binary<Fn::Eq>(c);
  Builder& b = c.builder();
  const auto& labels = c.datum(c.datum(0).labels ? 0 : 1).labels;
  const ops::Text first = c.text(0);
  if (!labels) return c.output(ops::are_equal(b, first, c.text(1)));
  const Value positions = string_positions(b, c.datum(0), *labels);
  c.output(b.eq(positions, string_positions(b, c.datum(1), *labels)));
}

Value fold_inputs(Context& c, Fn fn) {
  Value result = c.input(0);
  for (const Value next : c.inputs(1)) result = c.builder().apply(fn, {result, next});
  return result;
}

template <Fn F>
void variadic(Context& c) {
  c.output(fold_inputs(c, F));
}

void mean(Context& c) { c.output(c.builder().div(fold_inputs(c, Fn::Add), c.input_count())); }

void reciprocal(Context& c) { c.output(c.builder().div(1.0, c.input(0))); }

void erf(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  c.output(b.cast(b.unary(Fn::Erf, is_float(x.dtype()) ? x : b.cast(x, DType::F64)), x.dtype()));
}

// The result has the base's type.
void pow(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  const Value y = second_operand(c);
  DType computed = x.dtype();
  if (y.dtype() != computed && !is_float(computed)) computed = is_float(y.dtype()) ? DType::F64 : DType::I64;
  c.output(b.cast(b.apply(Fn::Pow, {b.cast(x, computed), b.cast(y, computed)}), x.dtype()));
}

void mod(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  const Value y = c.input(1);
  c.output(c.flag_attr("fmod") ? b.apply(Fn::Rem, {x, y}) : ops::floor_mod(b, x, y));
}

void bit_shift(Context& c) {
  const Fn fn = c.choice_attr("direction", {"LEFT", "RIGHT"}) == "LEFT" ? Fn::Shl : Fn::Shr;
  c.output(c.builder().apply(fn, {c.input(0), c.input(1)}));
}

void is_inf(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  Value found = b.full(DType::Bool, x.shape(), 0);
  if (c.flag_attr("detect_positive", true)) found = b.eq(x, HUGE_VAL);
  if (c.flag_attr("detect_negative", true)) found = b.either(found, b.eq(x, -HUGE_VAL));
  c.output(found);
}

void where(Context& c) {
  if (c.datum(1).holds_strings() && c.datum(2).holds_strings()) c.move_strings();
  c.output(c.builder().select(c.input(0), c.input(1), c.input(2)));
}

void clip(Context& c) {
  Builder& b = c.builder();
  Value x = c.input(0);
  if (c.opset() < 11) {
    if (c.has_attr("min")) x = b.max(x, c.float_attr("min"));
    if (c.has_attr("max")) x = b.min(x, c.float_attr("max"));
  } else {
    if (c.has_input(1)) x = b.max(x, b.reshape(c.input(1), {}));
    if (c.has_input(2)) x = b.min(x, b.reshape(c.input(2), {}));
  }
  c.output(x);
}

}  // namespace

std::vector<Operator> arithmetic_operators() {
  return {
      Operator("Abs", unary<Fn::Abs>),
      Operator("Acos", composed<ops::acos>).since(7),
      Operator("Acosh", composed<ops::acosh>).since(9),
      Operator("Add", binary<Fn::Add>),
      Operator("And", binary<Fn::And>),
      Operator("Asin", composed<ops::asin>).since(7),
      Operator("Asinh", composed<ops::asinh>).since(9),
      Operator("Atan", arctangent).since(7),
      Operator("Atanh", composed<ops::atanh>).since(9),
      Operator("BitShift", bit_shift).since(11),
      Operator("BitwiseAnd", binary<Fn::And>).since(18),
      Operator("BitwiseNot", unary<Fn::Not>).since(18),
      Operator("BitwiseOr", binary<Fn::Or>).since(18),
      Operator("BitwiseXor", binary<Fn::Xor>).since(18),
      Operator("Ceil", unary<Fn::Ceil>),
      Operator("Clip", clip),
      Operator("Cos", unary<Fn::Cos>).since(7),
      Operator("Cosh", composed<ops::cosh>).since(9),
      Operator("Div", binary<Fn::Div>),
      Operator("Equal", equal),
      Operator("Erf", erf).since(9),
      Operator("Exp", unary<Fn::Exp>),
      Operator("Expm1", unary<Fn::Expm1>).since(29),
      Operator("Floor", unary<Fn::Floor>),
      Operator("Greater", swapped<Fn::Lt>),
      Operator("GreaterOrEqual", swapped<Fn::Le>).since(12),
      Operator("IsInf", is_inf).since(10),
      Operator("IsNaN", composed<ops::is_nan>).since(9),
      Operator("Less", binary<Fn::Lt>),
      Operator("LessOrEqual", binary<Fn::Le>).since(12),
      Operator("Log", composed<ops::log>),
      Operator("Log1p", unary<Fn::Log1p>).since(29),
      Operator("Max", variadic<Fn::Max>),
      Operator("Mean", mean),
      Operator("Min", variadic<Fn::Min>),
      Operator("Mod", mod).since(10),
      Operator("Mul", binary<Fn::Mul>),
      Operator("Neg", unary<Fn::Neg>),
      Operator("Not", unary<Fn::Not>),
      Operator("Or", binary<Fn::Or>),
      Operator("Pow", pow),
      Operator("Reciprocal", reciprocal),
      Operator("Round", unary<Fn::Round>).since(11),
      Operator("Sign", composed<ops::sign>).since(9),
      Operator("Sin", unary<Fn::Sin>).since(7),
      Operator("Sinh", composed<ops::sinh>).since(9),
      Operator("Sqrt", unary<Fn::Sqrt>),
      Operator("Sub", binary<Fn::Sub>),
      Operator("Sum", variadic<Fn::Add>),
      Operator("Tan", composed<ops::tan>).since(7),
      Operator("Where", where).since(9),
      Operator("Xor", binary<Fn::Xor>),
  };
}

}  // namespace mlpk::import
