// The part of arithmetic.h that is for vectors of integers and of 16-bit floats.
#pragma once

#include "packager/ir/op.h"
#include "packager/kir/expr.h"

namespace mlpk::kernels {

kir::Expr on_integer_vectors(ir::Fn fn, const std::vector<kir::Expr>& operands);
kir::Expr convert_vector(const kir::Expr& x, DType dtype);

// The same bits as a vector of another type.
inline kir::Expr retyped(const kir::Expr& x, DType dtype) {
  return x.dtype() == dtype ? x : kir::cast({dtype, kir::Type::Form::Vector}, x);
}

// What the prelude calls the lanes that hold this type.
inline std::string_view lane_name(DType dtype) { return dtype == DType::I64 ? "i64" : "i32"; }

}  // namespace mlpk::kernels
