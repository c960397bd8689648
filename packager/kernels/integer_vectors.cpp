#include "packager/kernels/integer_vectors.h"

#include "formats/base/error.h"
#include "packager/kernels/arithmetic.h"

namespace mlpk::kernels {
namespace {

using ir::Fn;
using kir::Expr;

Expr vector_call(DType dtype, std::string function, std::vector<Expr> arguments) {
  return kir::call({dtype, kir::Type::Form::Vector}, std::move(function), std::move(arguments));
}

// Keeps the low bits of each lane.
Expr wrapped(const Expr& x, DType dtype) {
  const int bits = info(dtype).bits;
  if (bits >= 32) return retyped(x, dtype);
  if (is_signed(dtype)) return vector_call(dtype, "mlpk_vfield", {x, word(0), word(bits)});
  return kir::binary("&", retyped(x, dtype), retyped(splat(word((1 << bits) - 1)), dtype));
}

Expr from_floats(const Expr& x, DType dtype) {
  if (is_float(dtype)) return vector_call(dtype, fmt::format("mlpk_v{}_from_f32", name(dtype)), {x});
  if (dtype == DType::I32) return vector_call(dtype, "mlpk_vi32_from_f32", {x});
  return vector_call(dtype, "mlpk_vtruncate",
                     {x, word(min_value(dtype)), word(static_cast<int64_t>(max_value(dtype)))});
}

}  // namespace

Expr on_integer_vectors(Fn fn, const std::vector<Expr>& operands) {
  const DType dtype = operands.back().dtype();
  if (fn == Fn::And || fn == Fn::Or || fn == Fn::Xor)
    return kir::binary(fn == Fn::And ? "&" : fn == Fn::Or ? "|" : "^", operands[0], operands[1]);
  if (fn == Fn::Not) return wrapped(kir::unary("~", operands[0]), dtype);
  const bool compares = fn == Fn::Eq || fn == Fn::Lt || fn == Fn::Le;
  const Expr result = vector_call(compares ? DType::Bool : dtype,
                                  fmt::format("mlpk_v{}_{}", name(fn), lane_name(dtype)), operands);
  const bool stays_within = compares || fn == Fn::Min || fn == Fn::Max || fn == Fn::Shr || fn == Fn::Select;
  return stays_within ? result : wrapped(result, dtype);
}

Expr convert_vector(const Expr& x, DType dtype) {
  const DType from = x.dtype();
  if (dtype == DType::Bool) return kir::unary("~", operate(Fn::Eq, {x, splat(kir::number(from, 0))}));
  if (from == DType::Bool)
    return operate(Fn::Select, {x, splat(kir::number(dtype, 1)), splat(kir::number(dtype, 0))});
  if (from == DType::F32) return from_floats(x, dtype);
  if (dtype == DType::F32)
    return vector_call(dtype, fmt::format("mlpk_vf32_from_{}", is_float(from) ? name(from) : lane_name(from)),
                       {x});
  if (dtype == DType::I64) return vector_call(dtype, "mlpk_vi64_from_i32", {x});
  if (from == DType::I64) return wrapped(vector_call(DType::I32, "mlpk_vi32_from_i64", {x}), dtype);
  const bool fits = min_value(dtype) <= min_value(from) && max_value(from) <= max_value(dtype);
  return fits ? retyped(x, dtype) : wrapped(x, dtype);
}

bool converts_vectors(DType from, DType to, bool saturate) {
  const auto is_half = [](DType dtype) { return is_float(dtype) && dtype != DType::F32; };
  if (is_half(from) || is_half(to)) return !saturate && (from == DType::F32 || to == DType::F32);
  return from != DType::F32 || byte_size(to) <= 2 || to == DType::I32;
}

}  // namespace mlpk::kernels
