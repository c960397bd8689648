// What the interpreter will need for a node, known before it runs. A few bytes of a model can ask for any
// amount.
#pragma once

#include <span>

#include "formats/tensor/tensor.h"
#include "packager/ir/graph.h"

namespace mlpk::eval {

// A step is about one multiply-add of a matrix product. Any other use of an element takes this many.
constexpr double kElementSteps = 16;
constexpr double kNodeSteps = 4096;  // before it touches any element

struct Cost {
  double steps = 0;
  double kept_bytes = 0;  // of the results, unless they share those of an operand
  double peak_bytes = 0;  // with the working copies
};

// Without what the node's regions or its callee do. Arguments as for evaluate().
Cost cost_of(const ir::Node& node, std::span<const Tensor> inputs, std::span<const int64_t> symbols = {});

}  // namespace mlpk::eval
