// Packs the weights that ir/transposed.h leaves unfolded into the panels of tile.h.
#pragma once

#include "packager/kernels/kernel.h"

namespace mlpk::kernels {

// The constant that the kernel would transpose to get this operand, if there is one.
ir::Value transposed_weights(const Kernel& kernel, ir::Value operand);

// As pack_panels() would, of the matrix's transposition.
Tensor pack_transposed(const Tensor& matrix, int panel);

}  // namespace mlpk::kernels
