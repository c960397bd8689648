// What Gemm and its fused relatives share.
#pragma once

#include "packager/import/onnx/context.h"

namespace mlpk::import {

// x * factor, in x's type.
Value scaled(Builder& b, Value x, double factor);

// alpha * A * B + beta * C, under the node's attributes.
Value general_product(Context& c);

}  // namespace mlpk::import
