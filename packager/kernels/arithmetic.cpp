#include "packager/kernels/arithmetic.h"

#include <cmath>

#include "formats/base/error.h"
#include "packager/kernels/integer_vectors.h"

namespace mlpk::kernels {
namespace {

using ir::Fn;
using kir::Expr;

const char* c_operator(Fn fn) {
  switch (fn) {
    case Fn::Add: return "+";
    case Fn::Sub: return "-";
    case Fn::Mul: return "*";
    case Fn::Div: return "/";
    case Fn::And: return "&";
    case Fn::Or: return "|";
    case Fn::Xor: return "^";
    default: return nullptr;
  }
}

// Unsigned arithmetic wraps. Types narrower than int are widened first, or C would make them signed.
Expr wrapping(const char* op, const Expr& a, const Expr& b) {
  const DType wide = byte_size(a.dtype()) == 8 ? DType::U64 : DType::U32;
  return kir::cast(a.dtype(), kir::binary(op, kir::cast(wide, a), kir::cast(wide, b)));
}

Expr on_vectors(Fn fn, const std::vector<Expr>& x) {
  if (const DType dtype = x.back().dtype(); dtype != DType::F32 && dtype != DType::Bool)
    return on_integer_vectors(fn, x);
  if (const char* op = c_operator(fn)) return kir::binary(op, x[0], x[1]);
  if (fn == Fn::Neg || fn == Fn::Not) return kir::unary(fn == Fn::Neg ? "-" : "~", x[0]);
  const bool compares = fn == Fn::Eq || fn == Fn::Lt || fn == Fn::Le;
  return kir::call(compares ? kir::kMask : kir::kVector, fmt::format("mlpk_v{}", name(fn)), x);
}

Expr on_bools(Fn fn, const std::vector<Expr>& x) {
  if (fn == Fn::Not) return negation(x[0]);
  if (fn == Fn::Min || fn == Fn::Mul) fn = Fn::And;
  if (fn == Fn::Max || fn == Fn::Add) fn = Fn::Or;
  return kir::binary(c_operator(fn), x[0], x[1]);
}

// Compilers warn of a comparison that its operands decide, and a model may well hold one.
Expr compare(Fn fn, const Expr& a, const Expr& b) {
  if (is_float(a.dtype())) return fn == Fn::Eq ? equal(a, b) : fn == Fn::Lt ? less(a, b) : less_equal(a, b);
  return kir::call({DType::Bool},
                   fmt::format("mlpk_{}_{}", name(fn), is_signed(a.dtype()) ? "signed" : "unsigned"), {a, b});
}

}  // namespace

bool has_vector_form(Fn fn, DType operand) {
  if (operand == DType::Bool) return fn == Fn::Not || fn == Fn::And || fn == Fn::Or || fn == Fn::Xor;
  if (operand != DType::F32) return fn != Fn::Div && fn != Fn::Rem && fn != Fn::Pow;
  return fn != Fn::Rem;
}

Expr operate(Fn fn, const std::vector<Expr>& operands) {
  const Expr& x = operands[0];
  if (x.type().is_vector()) return on_vectors(fn, operands);
  const DType dtype = operands.back().dtype();
  if (fn == Fn::Select) return select(x, operands[1], operands[2]);
  if (fn == Fn::Eq || fn == Fn::Lt || fn == Fn::Le) return compare(fn, x, operands[1]);
  if (dtype == DType::Bool) return on_bools(fn, operands);
  if (fn == Fn::Not) return kir::cast(dtype, kir::unary("~", x));
  if (fn == Fn::Neg) return is_float(dtype) ? kir::unary("-", x) : wrapping("-", kir::integer(dtype, 0), x);
  if (const char* op = c_operator(fn)) {
    if (is_float(dtype)) return kir::binary(op, x, operands[1]);
    if (fn != Fn::Div) return wrapping(op, x, operands[1]);
  }
  return kir::call({dtype}, fmt::format("mlpk_{}_{}", name(fn), name(dtype)), operands);
}

Expr convert(const Expr& x, DType dtype, bool saturate) {
  const DType from = x.dtype();
  if (from == dtype) return x;
  if (x.type().is_vector()) return convert_vector(x, dtype);
  if (is_float(from) && is_storage_only(from)) {
    return convert(kir::call({DType::F32}, fmt::format("mlpk_f32_from_{}", name(from)), {x}), dtype,
                   saturate);
  }
  if (dtype == DType::Bool) return negation(compare(Fn::Eq, x, kir::number(from, 0)));
  if (is_float(dtype) && is_storage_only(dtype)) {
    return kir::call({dtype}, fmt::format("mlpk_{}_from_f64", name(dtype)),
                     {kir::cast(DType::F64, x), kir::boolean(saturate)});
  }
  if (is_float(from) && !is_float(dtype))
    return kir::call({dtype}, fmt::format("mlpk_{}_from_{}", name(dtype), name(from)), {x});
  if (!is_storage_only(dtype)) return kir::cast(dtype, x);

  // Keeps the low bits. Flipping the sign bit and then subtracting it extends the sign.
  const int64_t sign = -min_value(dtype);
  Expr low = kir::binary("&", kir::cast(DType::I32, kir::cast(DType::U8, x)),
                         kir::integer(DType::I32, (1 << info(dtype).bits) - 1));
  if (sign != 0) low = kir::binary("^", low, kir::integer(DType::I32, sign)) - kir::integer(DType::I32, sign);
  return kir::cast(dtype, low);
}

Expr reinterpret(const Expr& x, DType dtype) {
  const auto native = [](DType type) { return is_float(type) && !is_storage_only(type); };
  const DType bits_type = byte_size(dtype) == 8 ? DType::U64 : DType::U32;
  const Expr bits = native(x.dtype())
                        ? kir::call({bits_type}, fmt::format("mlpk_bits_from_{}", name(x.dtype())), {x})
                        : kir::cast(bits_type, x);
  if (native(dtype)) return kir::call({dtype}, fmt::format("mlpk_{}_from_bits", name(dtype)), {bits});
  return is_float(dtype) ? kir::cast(dtype, info(dtype).bits == 4 ? convert(bits, DType::U4) : bits)
                         : convert(bits, dtype);
}

Expr combine(ir::Reduction reduction, const Expr& total, const Expr& next) {
  switch (reduction) {
    case ir::Reduction::Sum: return operate(Fn::Add, {total, next});
    case ir::Reduction::Product: return operate(Fn::Mul, {total, next});
    case ir::Reduction::Min: return operate(Fn::Min, {total, next});
    case ir::Reduction::Max: return operate(Fn::Max, {total, next});
    case ir::Reduction::Replace: break;
  }
  return next;
}

Expr identity(ir::Reduction reduction, DType dtype) {
  if (reduction == ir::Reduction::Min) {
    return is_float(dtype) ? kir::number(dtype, HUGE_VAL)
                           : kir::integer(dtype, static_cast<int64_t>(max_value(dtype)));
  }
  if (reduction == ir::Reduction::Max)
    return is_float(dtype) ? kir::number(dtype, -HUGE_VAL) : kir::integer(dtype, min_value(dtype));
  return kir::number(dtype, reduction == ir::Reduction::Product ? 1 : 0);
}

Expr order_key(const Expr& x) {
  const DType key = x.dtype() == DType::F32 ? DType::U32 : DType::U64;
  return kir::call({key}, fmt::format("mlpk_key_{}", name(x.dtype())), {x});
}

Expr literal(const Tensor& tensor, int64_t position) {
  const DType dtype = tensor.dtype();
  if (!is_float(dtype)) return kir::integer(dtype, tensor.as_int(position));
  if (!is_storage_only(dtype)) return kir::number(dtype, tensor.as_double(position));
  return kir::integer(
      dtype, byte_size(dtype) == 2 ? tensor.data<uint16_t>()[position] : tensor.data<uint8_t>()[position]);
}

Expr splat(const Expr& x) {
  if (x.dtype() == DType::F32) return kir::call(kir::kVector, "mlpk_vsplat", {x});
  if (x.dtype() != DType::Bool)
    return kir::call({x.dtype(), kir::Type::Form::Vector},
                     fmt::format("mlpk_vsplat_{}", lane_name(x.dtype())), {x});
  return kir::call(kir::kMask, "mlpk_vlt",
                   {splat(kir::number(DType::F32, 0)), splat(kir::cast(DType::F32, x))});
}

Expr lane_of(const Expr& vector, const kir::Dim& lane) {
  const DType dtype = vector.dtype();
  if (dtype == DType::F32) return kir::call({dtype}, "mlpk_vlane", {vector, lane});
  return kir::cast(dtype, kir::call({dtype}, fmt::format("mlpk_vlane_{}", lane_name(dtype)), {vector, lane}));
}

}  // namespace mlpk::kernels
