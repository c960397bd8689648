#include "packager/eval/number.h"

#include <algorithm>
#include <cmath>

namespace mlpk::eval {
namespace {

using ir::Dim;
using ir::Fn;
using MaybeDim = std::optional<Dim>;
using MaybeNumber = std::optional<Number>;

// ---- Integers

// The bounds are asked first, because exporters write "no limit" as INT64_MAX, on which algebra overflows.
Dim smaller(const Dim& a, const Dim& b) {
  if (a.upper() <= b.lower()) return a;
  return b.upper() <= a.lower() ? b : min(a, b);
}

Dim larger(const Dim& a, const Dim& b) {
  if (a.upper() <= b.lower()) return b;
  return b.upper() <= a.lower() ? a : max(a, b);
}

// 1 or 0
Dim is_less(const Dim& a, const Dim& b) {
  if (a.upper() < b.lower()) return 1;
  if (b.upper() <= a.lower() || known_le(b, a)) return 0;
  return known_lt(a, b) ? 1 : min(max(b - a, 0), 1);
}

Dim is_equal(const Dim& a, const Dim& b) { return smaller(1 - is_less(a, b), 1 - is_less(b, a)); }

Dim select(const Dim& condition, const Dim& a, const Dim& b) {
  if (const auto known = condition.constant()) return *known != 0 ? a : b;
  if (a == b || condition == is_equal(a, b)) return b;
  if (condition == is_less(a, b) || condition == 1 - is_less(b, a)) return min(a, b);
  if (condition == is_less(b, a) || condition == 1 - is_less(a, b)) return max(a, b);
  // The clamp changes no value, but keeps the bounds as tight as those of the choices.
  const Dim blend = b + condition * (a - b);
  return smaller(larger(blend, std::min(a.lower(), b.lower())), std::max(a.upper(), b.upper()));
}

MaybeDim truncated_quotient(const Dim& a, const Dim& b) {
  if (b.lower() >= 0) return floor_div(larger(a, 0), b) - floor_div(larger(-a, 0), b);
  return b.upper() <= 0 ? truncated_quotient(-a, -b) : std::nullopt;
}

MaybeDim remainder(const Dim& a, const Dim& b) {
  if (b.lower() > 0) return floor_mod(larger(a, 0), b) - floor_mod(larger(-a, 0), b);
  return b.upper() < 0 ? remainder(a, -b) : std::nullopt;
}

MaybeDim power(const Dim& base, const Dim& exponent) {
  constexpr int64_t kMaxExponent = 4;
  if (!exponent.is_constant() || exponent.lower() < 0 || exponent.lower() > kMaxExponent) return std::nullopt;
  return ir::product(ir::Shape(exponent.lower(), base));
}

MaybeDim integer_function(Fn fn, const Dim& a, const Dim& b) {
  switch (fn) {
    case Fn::Neg: return -a;
    case Fn::Abs: return larger(a, -a);
    case Fn::Not: return -1 - a;
    case Fn::Add: return a + b;
    case Fn::Sub: return a - b;
    case Fn::Mul: return a * b;
    case Fn::Div: return truncated_quotient(a, b);
    case Fn::Rem: return remainder(a, b);
    case Fn::Pow: return power(a, b);
    case Fn::Min: return smaller(a, b);
    case Fn::Max: return larger(a, b);
    case Fn::Eq: return is_equal(a, b);
    case Fn::Lt: return is_less(a, b);
    case Fn::Le: return 1 - is_less(b, a);
    default: return std::nullopt;
  }
}

MaybeDim bool_function(Fn fn, const Dim& a, const Dim& b) {
  switch (fn) {
    case Fn::Not: return 1 - a;
    case Fn::And: return smaller(a, b);
    case Fn::Or: return larger(a, b);
    case Fn::Xor: return 1 - is_equal(a, b);
    default: return integer_function(fn, a, b);
  }
}

// Nothing if the value could wrap.
MaybeNumber as_integer(const MaybeDim& value, DType dtype) {
  if (!value || value->lower() < min_value(dtype)) return std::nullopt;
  if (value->upper() > 0 && static_cast<uint64_t>(value->upper()) > max_value(dtype)) return std::nullopt;
  const bool is_saturated = value->lower() == INT64_MIN || value->upper() == INT64_MAX;
  if (is_saturated && !value->is_constant()) return std::nullopt;
  return Number{*value};
}

// ---- Floats

bool is_power_of_two(const Dim& x) { return x.is_constant() && (x.lower() & (x.lower() - 1)) == 0; }

// The fraction as the nearest float, where `error` was made before.
MaybeNumber as_float(Dim numerator, Dim denominator, DType dtype, double error = 0) {
  if (const MaybeDim whole = exact_div(numerator, denominator)) {
    numerator = *whole;
    denominator = 1;
    error = 0;
  }
  const double limit = dtype == DType::F32 ? 0x1p24 : 0x1p53;
  const double magnitude =
      std::max(-static_cast<double>(numerator.lower()), static_cast<double>(numerator.upper()));
  if (is_storage_only(dtype) || magnitude >= limit) return std::nullopt;
  if (error > 0 || !is_power_of_two(denominator)) {
    error += (magnitude / static_cast<double>(denominator.lower()) + error) / limit;
  }
  // A fraction that is not an integer is at least 1 / denominator away from one.
  if (error * static_cast<double>(denominator.upper()) >= 1) return std::nullopt;
  return Number{numerator, denominator, error};
}

MaybeNumber float_sum(const Number& a, const Number& b, DType dtype) {
  if (a.error + b.error > 0 && !a.is_whole() && !b.is_whole()) return std::nullopt;
  return as_float(a.numerator * b.denominator + b.numerator * a.denominator, a.denominator * b.denominator,
                  dtype, a.error + b.error);
}

Number negated(const Number& x) { return {-x.numerator, x.denominator, x.error}; }

MaybeNumber float_function(Fn fn, const Number& a, const Number& b, DType dtype) {
  switch (fn) {
    case Fn::Neg: return negated(a);
    case Fn::Floor: return Number{floor_div(a.numerator, a.denominator)};
    case Fn::Ceil: return Number{ceil_div(a.numerator, a.denominator)};
    case Fn::Add: return float_sum(a, b, dtype);
    case Fn::Sub: return float_sum(a, negated(b), dtype);
    default: break;
  }
  if (a.error + b.error > 0) return std::nullopt;
  const Dim left = a.numerator * b.denominator;
  const Dim right = b.numerator * a.denominator;
  const Dim common = a.denominator * b.denominator;
  switch (fn) {
    case Fn::Round: return a.is_whole() ? MaybeNumber(a) : std::nullopt;
    case Fn::Abs: return Number{larger(a.numerator, -a.numerator), a.denominator};
    case Fn::Mul: return as_float(a.numerator * b.numerator, common, dtype);
    case Fn::Div: return right.lower() > 0 ? as_float(left, right, dtype) : std::nullopt;
    case Fn::Min:
    case Fn::Max: {
      // An operand that always wins is exact, however large: exporters write 1e9 for "no limit".
      const Dim chosen = fn == Fn::Min ? smaller(left, right) : larger(left, right);
      if (chosen == left || chosen == right) return chosen == left ? a : b;
      return as_float(chosen, common, dtype);
    }
    case Fn::Eq:
    case Fn::Lt:
    case Fn::Le: return as_integer(integer_function(fn, left, right), DType::Bool);
    default: return std::nullopt;
  }
}

bool may_give_minus_zero(Fn fn, std::span<const Number> operands) {
  const bool keeps_sign = fn == Fn::Ceil || fn == Fn::Mul || fn == Fn::Div;
  return fn == Fn::Neg || std::ranges::any_of(operands, [&](const Number& x) {
           return x.may_be_minus_zero || (keeps_sign && x.numerator.lower() < 0);
         });
}

MaybeNumber with_sign_of_zero(MaybeNumber x, bool may_be_minus) {
  if (x) x->may_be_minus_zero = may_be_minus && x->numerator.lower() <= 0 && x->numerator.upper() >= 0;
  return x;
}

}  // namespace

std::optional<Number> number_at(const Tensor& tensor, int64_t index) {
  if (!is_float(tensor.dtype())) return as_integer(tensor.as_int(index), tensor.dtype());
  for (int shift = 0; shift < 32; ++shift) {
    const double scaled = std::ldexp(tensor.as_double(index), shift);
    if (std::fabs(scaled) < 0x1p53 && scaled == std::floor(scaled)) {
      return with_sign_of_zero(Number{static_cast<int64_t>(scaled), int64_t{1} << shift},
                               std::signbit(scaled));
    }
  }
  return std::nullopt;
}

std::optional<Number> apply(ir::Fn fn, DType dtype, std::span<const Number> operands) {
  const Number& a = operands.front();
  const Number& b = operands.back();
  if (fn == Fn::Select) {
    if (a.numerator.is_constant()) return a.numerator == 0 ? b : operands[1];
    if (!operands[1].is_whole() || !b.is_whole()) return std::nullopt;
    return with_sign_of_zero(Number{select(a.numerator, operands[1].numerator, b.numerator)},
                             may_give_minus_zero(fn, operands.subspan(1)));
  }
  if (is_float(dtype))
    return with_sign_of_zero(float_function(fn, a, b, dtype), may_give_minus_zero(fn, operands));
  return as_integer((dtype == DType::Bool ? bool_function : integer_function)(fn, a.numerator, b.numerator),
                    dtype);
}

std::optional<Number> cast(const Number& x, DType dtype) {
  if (is_float(dtype))
    return with_sign_of_zero(as_float(x.numerator, x.denominator, dtype, x.error), x.may_be_minus_zero);
  if (dtype == DType::Bool) return Number{1 - is_equal(x.numerator, 0)};
  return as_integer(x.is_whole() ? x.numerator : truncated_quotient(x.numerator, x.denominator), dtype);
}

}  // namespace mlpk::eval
