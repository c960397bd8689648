// An If whose branches give different ranks, as PyTorch writes squeeze(0) of a free size.
//
// A value has one rank here, so the nodes that follow move into both branches, up to a point where the ranks
// agree again:
//
//   y = If(n == 1) { Squeeze(x) } else { x }          z = If(n == 1) { Reshape(Relu(Squeeze(x)), [-1,3]) }
//   z = Reshape(Relu(y), [-1,3])                ->        else { Reshape(Relu(x), [-1,3]) }
#pragma once

#include <span>
#include <stdexcept>

#include "formats/onnx/model.h"

namespace mlpk::import {

// Thrown by such an If. It is no Error, so that it reaches the scope that can move the nodes.
class RanksDiffer : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// One If that does the work of the first `count` of `nodes`, which are the rest of `graph` and start with an
// If. It gives what the other nodes and the graph's outputs read.
onnx::Node branch_over(const onnx::Graph& graph, std::span<const onnx::Node* const> nodes, size_t count);

}  // namespace mlpk::import
