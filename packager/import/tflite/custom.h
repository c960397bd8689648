// TFLite nodes that the user's own functions compute.
#pragma once

#include <vector>

#include "packager/import/tflite/scope.h"

namespace mlpk::import::lite {

// Tensors are passed as they are stored. The function may take the numbers in the node's FlexBuffers options
// by name, or all their bytes as `options`; and for a quantised port X, X_scale and X_zero_point.
std::vector<Datum> import_custom(ir::Builder& b, const ir::FunctionPtr& function,
                                 const tflite::Subgraph& graph, const tflite::Operator& node,
                                 const std::vector<Datum>& inputs);

}  // namespace mlpk::import::lite
