// Einstein summation as matrix products.
#pragma once

#include <string_view>

#include "packager/ops/ir_names.h"

namespace mlpk::ops {

// As numpy.einsum: "bij,bjk->bik", with ellipses, repeated letters, an implicit result and broadcasting.
ir::Value einsum(ir::Builder& b, std::string_view equation, const ir::Values& operands);

}  // namespace mlpk::ops
