// A plain interpreter of the graph's primitives. It folds constants, and is the oracle for generated code,
// with which it shares no arithmetic.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "formats/base/allowance.h"
#include "formats/tensor/tensor.h"
#include "packager/ir/graph.h"

namespace mlpk::eval {

// A node that has just run, in the graph or in one of its regions. Later nodes get `results` as it is left.
struct Observed {
  const ir::Node& node;
  std::span<const Tensor> inputs;
  std::span<const int64_t> symbols;
  std::vector<Tensor>& results;
};
using Observer = std::function<void(const Observed&)>;

// In the units of cost.h. The bytes are those held at one time, so they are never spent.
struct Resources {
  Allowance steps;
  Allowance bytes;
};

// Runs the graph on one tensor for each of the signature's inputs, state included, and gives one for each
// output. Free dimensions are read off the inputs. Throws Error where generated code would return a status.
// With resources, it throws OverLimit before a node that would go beyond them.
std::vector<Tensor> run(const ir::Graph& graph, std::span<const Tensor> inputs, const Observer& observer = {},
                        Resources* resources = nullptr);

// The bytes of the graph's own constants that a run may copy, and not only read in place.
int64_t copied_constant_bytes(const ir::Graph& graph);

// Runs one node that has results and no regions. `symbols` holds the value of each symbol, by id.
std::vector<Tensor> evaluate(const ir::Node& node, std::span<const Tensor> inputs,
                             std::span<const int64_t> symbols = {});

}  // namespace mlpk::eval
