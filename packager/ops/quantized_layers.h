// Makes the quantised layers that have fast kernels (ir/quantized.h). Each function gives an absent value
// where its operands do not suit those, and the caller then decomposes the layer.
#pragma once

#include "packager/ir/quantized.h"
#include "packager/ops/ir_names.h"

namespace mlpk::ops {

// As Builder::conv. The filter's weights may have any integer type of up to 8 bits. An empty bias is zeros.
ir::Value quantized_conv(ir::Builder& b, ir::Value x, ir::QuantizedFilter filter, int64_t groups,
                         ir::Shape spatial_result);

// [..., K] x [K, M] -> [..., M], with no window.
ir::Value quantized_dense(ir::Builder& b, ir::Value x, ir::QuantizedFilter filter);

ir::Value quantized_add(ir::Builder& b, ir::Value left, ir::Value right, const ir::QuantizedSum& sum);

}  // namespace mlpk::ops
