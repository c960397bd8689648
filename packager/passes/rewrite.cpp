#include "packager/passes/rewrite.h"

#include "formats/base/error.h"

namespace mlpk::passes {
namespace {

void mark(const ir::Region& region, std::vector<bool>& live, const std::set<int>& dropped_results = {}) {
  for (int i = 0; i < std::ssize(region.results); ++i) {
    if (!dropped_results.contains(i)) live[region.results[i].node->id] = true;
  }
  for (auto it = region.nodes.rbegin(); it != region.nodes.rend(); ++it) {
    const ir::Node& node = **it;
    if (!live[node.id] && !has_effect(node)) continue;
    live[node.id] = true;
    for (const ir::Value input : node.inputs) live[input.node->id] = true;
    for (const ir::Region& inner : node.regions) mark(inner, live);
  }
}

// The node's new results, unless it is to be copied.
std::optional<ir::Values> edited(ir::Builder& b, Copier& copier, const ir::Node& node, const Edit& edit) {
  if (auto values = edit.node ? edit.node(b, copier, node) : std::nullopt) return values;
  const ir::Values inputs = copier.at(node.inputs);
  if (const std::optional<double> taken = node.is<ir::If>() ? uniform_constant(inputs[0]) : std::nullopt)
    return copier.copy(node.regions[*taken != 0 ? 0 : 1], {});
  if (node.is<ir::Call>()) return edit.call ? std::optional(edit.call(b, node, inputs)) : std::nullopt;
  const bool is_asked = edit.rule && node.types.size() == 1 && node.regions.empty();
  const ir::Value value = is_asked ? edit.rule(b, node, inputs) : ir::Value();
  if (value && value.type() != node.types[0])
    bug("a pass turned {} of {} into {}", name(node.op), to_string(node.types[0]), to_string(value.type()));
  return value ? std::optional(ir::Values{value}) : std::nullopt;
}

}  // namespace

ir::Graph rewrite(const ir::Graph& graph, const Edit& edit) {
  const std::vector<bool> live = live_nodes(graph, edit.dropped_outputs);
  ir::Graph result{{graph.signature.symbols, graph.signature.free_symbols}};
  ir::Signature& signature = result.signature;
  if (!edit.changes_signature()) signature.states = graph.signature.states;

  ir::Builder b(result);
  Copier copier(graph, b);
  copier.replace = [&](const ir::Node& node) {
    return live[node.id] ? edited(b, copier, node, edit) : ir::Values();
  };
  if (edit.value) copier.follow = std::bind_front(edit.value, std::ref(b));
  if (edit.symbol) copier.resize = [&](const ir::Dim& size) { return size.substitute(edit.symbol); };

  ir::Values parameters(graph.body.parameters.size());
  for (int i = 0; i < std::ssize(parameters); ++i) {
    if (edit.constants.contains(i)) {
      parameters[i] = b.constant(edit.constants.at(i));
    } else if (!edit.dropped_inputs.contains(i)) {
      parameters[i] = b.parameter(copier.sized(graph.body.parameters[i].type()));
      signature.inputs.emplace_back(graph.signature.inputs[i]).type = parameters[i].type();
    }
  }
  const ir::Values results = copier.copy(graph.body, parameters);
  for (int i = 0; i < std::ssize(results); ++i) {
    if (edit.dropped_outputs.contains(i)) continue;
    result.body.results.push_back(results[i]);
    signature.outputs.emplace_back(graph.signature.outputs[i]).type = results[i].type();
  }
  return result;
}

std::vector<bool> live_nodes(const ir::Graph& graph, const std::set<int>& dropped_outputs) {
  std::vector<bool> live(graph.storage.size());
  mark(graph.body, live, dropped_outputs);
  return live;
}

}  // namespace mlpk::passes
