// Finds softmax(queries x keys) x values, which one kernel computes without storing the scores.
#pragma once

#include <map>
#include <set>

#include "packager/ir/graph.h"

namespace mlpk::plan {

// Packing the keys and values for no more than these would take longer than using them.
constexpr int64_t kFewQueries = 8;

struct Attention {
  const ir::Node* scores = nullptr;  // the first MatMul
  const ir::Node* softmax = nullptr;
  std::set<const ir::Node*> nodes;  // those two, and the pointwise nodes and reshapes after each
};

// By their second products. Nothing else may use the values in between.
std::map<const ir::Node*, Attention> find_attentions(const ir::Graph& graph);

}  // namespace mlpk::plan
