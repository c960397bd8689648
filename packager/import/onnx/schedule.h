// The order in which a graph's nodes are imported.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "formats/onnx/model.h"

namespace mlpk::import {

struct Schedule {
  std::vector<const onnx::Node*> nodes;  // each after those that it reads; the file's order if that will do
  std::set<std::string> used;            // the names that those nodes and the graph's outputs read
};

// Leaves out the nodes that no output needs. Fails on a cycle, and on a name that is defined twice. Such a
// fault does not depend on shapes, so it is Unsupported, and no mark of a branch that is meant for other
// ones.
Schedule schedule(const onnx::Graph& graph);

// Its inputs, and the outer names that its subgraphs read.
std::set<std::string> names_read(const onnx::Node& node);

std::vector<const onnx::Graph*> subgraphs(const onnx::Node& node);

// The model's own, its functions' bodies, and the subgraphs within those.
std::vector<const onnx::Graph*> all_graphs(const onnx::Model& model);

}  // namespace mlpk::import
