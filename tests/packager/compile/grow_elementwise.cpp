#include <cmath>

#include "tests/packager/compile/grower.h"

namespace mlpk::testing {

using ir::Fn;
using ir::Value;

Grown Grower::unary(const Grown& x) {
  if (x.value.dtype() == DType::Bool) return {b_.unary(Fn::Not, x.value)};
  if (!is_float(x.value.dtype())) return {b_.unary(random_.pick({Fn::Neg, Fn::Abs, Fn::Not}), x.value)};
  if (!x.rounded && random_.one_in(3)) {
    return x.with(
        b_.unary(random_.pick({Fn::Neg, Fn::Abs, Fn::Floor, Fn::Ceil, Fn::Round}), b_.widen(x.value)));
  }
  const Grown y = tame(x);
  const Value v = y.value;
  switch (random_.below(8)) {
    case 0: return y.with(b_.max(v, 0));
    case 1: return y.with(b_.clamp(v, -0.5, 1.5));
    case 2: return y.inexact(b_.mul(v, b_.unary(Fn::Sigmoid, v)), y.size);
    case 3:
      return y.inexact(
          b_.unary(random_.pick({Fn::Sqrt, Fn::Log, Fn::Log1p}), b_.add(b_.unary(Fn::Abs, v), 1)), 2);
    case 4: return y.inexact(b_.unary(random_.pick({Fn::Exp, Fn::Expm1}), b_.min(v, 1)), 3);
    case 5:
      return y.inexact(b_.mul(v, b_.add(b_.unary(Fn::Erf, b_.div(v, random_.pick({1.4, 2.0}))), 1)),
                       2 * y.size);
    case 6: {
      const Value base = b_.clamp(v, 0.5, 1.5);
      return y.inexact(b_.apply(Fn::Pow, {base, random_.pick<double>({-1, -0.5, 0.5, 1, 2, 3, 4, 1.7})}), 5);
    }
    default:
      return y.inexact(
          b_.unary(random_.pick({Fn::Tanh, Fn::Sigmoid, Fn::Erf, Fn::Sin, Fn::Cos, Fn::Atan}), v), 2);
  }
}

Grown Grower::binary(const Grown& x) {
  const bool is_exact = x.value.dtype() == DType::Bool || random_.one_in(4);
  const Grown a = is_exact ? x.with(b_.widen(x.value)) : tame(x);
  const Grown other = partner(a);
  std::vector<ir::Operand> operands = {a.value, other.value};
  if (random_.one_in(3)) std::swap(operands[0], operands[1]);

  if (a.value.dtype() == DType::Bool)
    return {b_.apply(random_.pick({Fn::And, Fn::Or, Fn::Xor, Fn::Min, Fn::Max}), operands)};
  if (!is_float(a.value.dtype())) {
    return {b_.apply(random_.pick({Fn::Add, Fn::Sub, Fn::Mul, Fn::Div, Fn::Rem, Fn::Pow, Fn::Min, Fn::Max,
                                   Fn::And, Fn::Or, Fn::Xor, Fn::Shl, Fn::Shr}),
                     operands)};
  }
  if (is_exact)
    return {b_.apply(random_.pick({Fn::Min, Fn::Max}), operands), a.rounded, a.extreme,
            std::max(a.size, other.size)};
  switch (random_.below(5)) {
    case 0: return a.inexact(b_.apply(Fn::Mul, operands), a.size * other.size);
    case 1: return a.inexact(b_.div(a.value, b_.add(b_.unary(Fn::Abs, other.value), 1)), a.size);
    default:
      return a.inexact(b_.apply(random_.pick({Fn::Add, Fn::Add, Fn::Sub}), operands), a.size + other.size);
  }
}

Grown Grower::choose(const Grown& x) {
  const Grown other = partner(x);
  Value condition;
  if (x.rounded) {
    condition = fresh(DType::Bool, other.value.shape());
  } else {
    condition = b_.apply(random_.pick({Fn::Eq, Fn::Lt, Fn::Le}), {x.value, other.value});
    if (random_.one_in(3)) return {condition};
  }
  return {b_.select(condition, x.value, other.value), x.rounded, x.extreme, std::max(x.size, other.size)};
}

Grown Grower::cast(const Grown& x) {
  const DType from = x.value.dtype();
  if (x.rounded) return x.with(b_.cast(x.value, from == DType::F32 ? DType::F64 : DType::F32));
  const DType to = any_dtype();
  // Neither the bits of a NaN nor the sign of the larger of two zeros is defined.
  const bool has_defined_bits = !is_float(from) || x.value.as<ir::Parameter>() != nullptr;
  if (info(to).bits == info(from).bits && has_defined_bits && to != DType::Bool && random_.one_in(2)) {
    return {b_.bitcast(x.value, to), false, is_float(to)};
  }
  const bool stays_small = from == DType::Bool || (is_float(from) && !x.extreme && from != DType::F8E8M0);
  return {b_.cast(x.value, to, random_.one_in(2)), false,
          is_float(to) && (!stays_small || to == DType::F8E8M0), x.size};
}

// Masks x by position, against a limit that is worked out from its shape.
Grown Grower::positions(const Grown& x) {
  const int rank = x.value.rank();
  if (rank == 0) return x;
  const int axis = random_.below(rank);
  const int other = random_.below(rank);
  const Value half = b_.div(b_.take(b_.sizes(x.value.shape()), b_.size(axis), 0), 2);
  const Value limit = b_.add(b_.iota(x.value.dim(other), other, rank), random_.one_in(2) ? half : b_.size(0));
  const Value mask = b_.le(b_.iota(x.value.dim(axis), axis, rank), limit);
  if (!is_float(x.value.dtype()) || random_.one_in(2)) return x.with(b_.select(mask, x.value, 1));
  const Grown y = tame(x);
  return y.inexact(b_.softmax(b_.select(mask, y.value, -HUGE_VAL), axis), 1);
}

// Functions with poles or jumps, on exact operands of any size. Nothing uses their results but an output.
Grown Grower::touchy(const Grown& x) {
  if (x.rounded || !is_float(x.value.dtype()) || depth_ > 0) return x;
  const Value v = b_.widen(x.value);
  const Fn fn = random_.pick({Fn::Sqrt, Fn::Exp, Fn::Expm1, Fn::Log, Fn::Log1p, Fn::Tanh, Fn::Sigmoid,
                              Fn::Erf, Fn::Sin, Fn::Cos, Fn::Atan, Fn::Div, Fn::Rem, Fn::Pow});
  if (arity(fn) == 1) {
    output(x.inexact(b_.unary(fn, v), 1));
  } else {
    // The undefined sign of a computed zero would decide that of an infinity.
    const Value other = fresh(v.dtype(), v.shape(), true);
    output(x.inexact(b_.apply(fn, {b_.select(b_.eq(v, 0), 1, v), other}), 1));
  }
  return x;
}

}  // namespace mlpk::testing
