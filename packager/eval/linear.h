// Products with a matrix of weights [columns, depth], and lookups of its rows, that read it where it lies.
// Transposing it, or widening all of it, would take several times the model's memory.
#pragma once

#include <optional>

#include "packager/eval/primitives.h"
#include "packager/ir/operands.h"

namespace mlpk::eval {

// The weights, if the node is such a MatMul or Gather.
std::optional<ir::StoredWeights> weights_in_place(const ir::Node& node);

// The node's other operand, which is the only input of `call` below.
inline ir::Value operand_beside_weights(const ir::Node& node) {
  return node.inputs[node.is<ir::Gather>() ? 1 : 0];
}

Tensor compute_in_place(const ir::Node& node, const ir::StoredWeights& weights, const Call& call);

}  // namespace mlpk::eval
