// Determinants.
#pragma once

#include "packager/ops/ir_names.h"

namespace mlpk::ops {

// [..., n, n] -> [...], by elimination with partial pivoting.
ir::Value determinant(ir::Builder& b, ir::Value x);

}  // namespace mlpk::ops
