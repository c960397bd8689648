// Looking values up in a table that is known at build time.
#pragma once

#include "packager/ops/ir_names.h"

namespace mlpk::ops {

// For each element of x, the i64 position of the last equal one among `keys`, or else their count.
// NaN matches NaN. The keys are a vector of x's type.
ir::Value find_key(ir::Builder& b, ir::Value x, const Tensor& keys);

}  // namespace mlpk::ops
