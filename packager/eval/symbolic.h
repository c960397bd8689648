// The interpreter's counterpart for tensors whose elements depend on symbols but on no data.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "packager/eval/number.h"
#include "packager/ir/graph.h"

namespace mlpk::eval {

// A small tensor lists its elements in row-major order. An integer tensor of any other size may be a
// progression, whose element i is elements[0] + i * step: models read sizes back out of position vectors.
struct Symbolic {
  std::vector<Number> elements;
  std::optional<ir::Dim> step;
};

// Whether a tensor of this type has constant extents and few enough elements to list.
bool is_small(const ir::Type& type);

// Whether the node's attributes or result types hold a symbol.
bool uses_symbols(const ir::Node& node);

// Of a small tensor.
std::optional<Symbolic> to_symbolic(const Tensor& tensor);

// The only result of a node without regions, where it can be worked out.
std::optional<Symbolic> evaluate_symbolic(const ir::Node& node, std::span<const Symbolic> inputs);

// The element of a small operand that broadcasting puts at this index of the result.
int64_t broadcast_source(const ir::Type& operand, const ir::Type& result, int64_t index);

}  // namespace mlpk::eval
