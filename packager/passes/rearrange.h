// Applies an operation that only moves elements to the stored form of a widened value.
#pragma once

#include "packager/passes/copier.h"

namespace mlpk::passes {

// `x` is a Cast or a Dequantize. Each gives another, or an absent value where the scales cannot follow.
ir::Value transpose_stored(ir::Builder& b, ir::Value x, const ir::Axes& permutation);
ir::Value reshape_stored(ir::Builder& b, ir::Value x, const ir::Shape& shape);

// For a Slice, a Broadcast, a Pad with zeros, or a Gather with these inputs.
ir::Value move_stored(ir::Builder& b, const ir::Node& node, ir::Values inputs);

ir::Value concat_stored(ir::Builder& b, const ir::Values& parts, int axis);

}  // namespace mlpk::passes
