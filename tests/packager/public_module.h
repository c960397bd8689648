// Lets a test compile its graphs.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "packager/ir/function.h"

namespace mlpk {

// The graphs as the public functions f0, f1, ... They are borrowed.
inline ir::Module public_module(std::span<const ir::Graph* const> graphs) {
  ir::Module module;
  for (const ir::Graph* graph : graphs) {
    const std::shared_ptr<const ir::Graph> borrowed(graph, [](const ir::Graph*) {});
    const std::string name = "f" + std::to_string(module.functions.size());
    module.functions.push_back(define_function(name, ir::Convention::Typed, borrowed));
  }
  return module;
}

inline ir::Module public_module(const ir::Graph& graph) {
  const ir::Graph* const only = &graph;
  return public_module({&only, 1});
}

}  // namespace mlpk
