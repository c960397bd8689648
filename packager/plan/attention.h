// Finds softmax(queries x keys) x values, which one kernel computes without storing the scores.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "packager/ir/graph.h"

namespace mlpk::plan {

struct Attention {
  const ir::Node* scores = nullptr;  // the first MatMul
  const ir::Node* softmax = nullptr;
  std::set<const ir::Node*> nodes;  // those two, and the elementwise nodes after each
};

// How often each value is an input or a region's result.
std::map<ir::Value, int> count_uses(const ir::Graph& graph);

// `matmul` is the second product. Nothing else may use the values in between.
std::optional<Attention> find_attention(const ir::Node& matmul, const ir::Region& region,
                                        const std::map<ir::Value, int>& uses);

}  // namespace mlpk::plan
