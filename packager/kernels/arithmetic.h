// The arithmetic of ir/op.h as kernel IR, on scalars and on vectors.
#pragma once

#include "packager/ir/op.h"
#include "packager/kir/expr.h"

namespace mlpk::kernels {

// Operands are all scalars, or all vectors and masks. One may be written more than once in the result,
// so pass variables where they are costly.
kir::Expr operate(ir::Fn fn, const std::vector<kir::Expr>& operands);
bool has_vector_form(ir::Fn fn, DType operand);

// ir::Cast, and ir::Bitcast of a scalar.
kir::Expr convert(const kir::Expr& x, DType dtype, bool saturate = false);
bool converts_vectors(DType from, DType to, bool saturate);
kir::Expr reinterpret(const kir::Expr& x, DType dtype);

kir::Expr combine(ir::Reduction reduction, const kir::Expr& total, const kir::Expr& next);
kir::Expr identity(ir::Reduction reduction, DType dtype);

// An unsigned integer of its size that compares as the float x does. NaN gives 0.
kir::Expr order_key(const kir::Expr& x);

// One element of a tensor.
kir::Expr literal(const Tensor& tensor, int64_t position);

// A scalar in every lane, and one lane as a scalar.
kir::Expr splat(const kir::Expr& x);
kir::Expr lane_of(const kir::Expr& vector, const kir::Dim& lane);

inline kir::Expr word(int64_t value) { return kir::integer(DType::I32, value); }

}  // namespace mlpk::kernels
