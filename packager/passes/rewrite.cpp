#include "packager/passes/rewrite.h"

#include <algorithm>

#include "formats/error.h"

namespace mlpk::passes {
namespace {

void mark(const ir::Region& region, std::vector<bool>& live) {
  for (const ir::Value result : region.results) live[result.node->id] = true;
  for (auto it = region.nodes.rbegin(); it != region.nodes.rend(); ++it) {
    const ir::Node& node = **it;
    if (!live[node.id] && !has_effect(node)) continue;
    live[node.id] = true;
    for (const ir::Value input : node.inputs) live[input.node->id] = true;
    for (const ir::Region& inner : node.regions) mark(inner, live);
  }
}

class Rewriter {
 public:
  Rewriter(const ir::Graph& old, ir::Graph& graph, const Rule& rule)
      : builder_(graph), rule_(rule), live_(live_nodes(old)), values_(old.storage.size()) {
    graph.signature = old.signature;
    for (const ir::Value parameter : old.body.parameters)
      builder_.add(ir::Parameter{}, {}, {parameter.type()});
    graph.body.results = copy(old.body, graph.body.parameters);
  }

 private:
  ir::Values mapped(const ir::Values& old) const {
    ir::Values values;
    for (const ir::Value value : old) values.push_back(values_[value.node->id].at(value.index));
    return values;
  }

  ir::Values copy(const ir::Region& region, const ir::Values& parameters) {
    for (size_t i = 0; i < parameters.size(); ++i) values_[region.parameters[i].node->id] = {parameters[i]};
    for (const ir::Node* node : region.nodes) {
      if (live_[node->id]) values_[node->id] = copy(*node);
    }
    return mapped(region.results);
  }

  ir::Values copy(const ir::Node& node) {
    std::vector<ir::Region> regions;
    for (const ir::Region& region : node.regions) {
      std::vector<ir::Type> types;
      for (const ir::Value parameter : region.parameters) types.push_back(parameter.type());
      regions.push_back(
          builder_.region(types, [&](const ir::Values& parameters) { return copy(region, parameters); }));
    }
    builder_.set_origin(node.origin);
    const ir::Values inputs = mapped(node.inputs);
    if (node.types.size() == 1 && regions.empty()) {
      if (const ir::Value value = rule_(builder_, node, inputs)) {
        if (value.type() != node.types[0]) {
          bug("a pass turned {} of {} into {}", name(node.op), to_string(node.types[0]),
              to_string(value.type()));
        }
        return {value};
      }
    }
    if (const auto* require = node.as<ir::Require>()) {
      builder_.require_le(0, require->value, "sizes");
      return {};
    }
    return results(builder_.add(node.op, inputs, node.types, std::move(regions)));
  }

  ir::Builder builder_;
  const Rule& rule_;
  std::vector<bool> live_;
  std::vector<ir::Values> values_;  // by old node
};

}  // namespace

ir::Graph rewrite(const ir::Graph& graph, const Rule& rule) {
  ir::Graph result;
  const Rewriter rewriter(graph, result, rule);
  return result;
}

std::vector<bool> live_nodes(const ir::Graph& graph) {
  std::vector<bool> live(graph.storage.size());
  mark(graph.body, live);
  return live;
}

std::optional<double> uniform_constant(ir::Value value) {
  while (value.as<ir::Reshape>() != nullptr || value.as<ir::Broadcast>() != nullptr) value = value.input(0);
  const auto* constant = value.as<ir::Constant>();
  if (constant == nullptr || constant->value.size() != 1) return std::nullopt;
  return constant->value.as_double(0);
}

bool is(ir::Value value, ir::Fn fn) {
  const auto* elementwise = value.as<ir::Elementwise>();
  return elementwise != nullptr && elementwise->fn == fn;
}

}  // namespace mlpk::passes
