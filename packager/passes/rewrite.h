// What every pass is made of: copy a graph, letting a rule replace nodes on the way.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "packager/ir/builder.h"

namespace mlpk::passes {

// Gets an old node with one result, and its inputs in the new graph. Returns the new value, of the same
// type, or an absent one to have the node copied. A rule looks for patterns among the new values.
using Rule = std::function<ir::Value(ir::Builder& b, const ir::Node& node, const ir::Values& inputs)>;

ir::Graph rewrite(const ir::Graph& graph, const Rule& rule);

// By node: whether it has an effect or leads to a result.
std::vector<bool> live_nodes(const ir::Graph& graph);

// The value, if every element is this one constant.
std::optional<double> uniform_constant(ir::Value value);

// Whether the value is this elementwise function of something.
bool is(ir::Value value, ir::Fn fn);

}  // namespace mlpk::passes
