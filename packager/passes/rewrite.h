// What every pass is made of: copy a graph, letting a rule replace nodes on the way.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "packager/passes/copier.h"

namespace mlpk::passes {

// Gets an old node with one result, and its inputs in the new graph. Returns the new value, of the same
// type, or an absent one to have the node copied. A rule looks for patterns among the new values.
using Rule = std::function<ir::Value(ir::Builder& b, const ir::Node& node, const ir::Values& inputs)>;

// Changes to a graph's signature and to its nodes. Ports are named by their old positions.
struct Edit {
  std::map<int, Tensor> constants;  // inputs that become these
  std::set<int> dropped_inputs;     // which nothing may use
  std::set<int> dropped_outputs;

  std::function<ir::Dim(const ir::Symbol&)> symbol;  // gives its replacement in all sizes

  // Gets an old call and its new inputs. Gives a value for each old result, absent where nothing uses it.
  std::function<ir::Values(ir::Builder& b, const ir::Node& node, const ir::Values& inputs)> call;

  // Is asked before all else for each node that is used, as Copier::replace is.
  std::function<std::optional<ir::Values>(ir::Builder& b, Copier& copier, const ir::Node& node)> node;

  Rule rule;  // is not asked for calls

  // As Copier::follow.
  std::function<ir::Value(ir::Builder& b, ir::Value old, ir::Value value)> value;

  bool changes_signature() const {
    return constants.size() + dropped_inputs.size() + dropped_outputs.size() > 0;
  }
};

// What nothing uses is dropped, and an If on a constant becomes its branch.
ir::Graph rewrite(const ir::Graph& graph, const Edit& edit);
inline ir::Graph rewrite(const ir::Graph& graph, Rule rule) {
  return rewrite(graph, Edit{.rule = std::move(rule)});
}

// By node: whether it has an effect or leads to a result that is not dropped.
std::vector<bool> live_nodes(const ir::Graph& graph, const std::set<int>& dropped_outputs = {});

}  // namespace mlpk::passes
