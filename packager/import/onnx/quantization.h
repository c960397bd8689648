// Reading the scales and zero points that the quantised operators of all domains take.
#pragma once

#include "packager/import/onnx/context.h"
#include "packager/ops/quantize.h"

namespace mlpk::import {

// An optional input, which is also absent if it is known to hold only zeros.
Value zero_point(Context& c, int index);

// The scale and zero point of a whole tensor, as scalars.
ops::Quantization tensor_quantization(Context& c, int scale, int zero);

// The left and right operands of a matrix product. A vector of scales has one for each row of the left one,
// or for each column of the right one.
ops::Quantized left_operand(Context& c, Value stored, int scale, int zero);
ops::Quantized right_operand(Context& c, Value stored, int scale, int zero);

// Rounds `sums`, whose unit is `unit`, to the type and scale of the inputs at `scale` and after it.
Value requantize(Context& c, Value sums, Value unit, int scale);

}  // namespace mlpk::import
