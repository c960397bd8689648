#include "packager/passes/rewrite.h"

#include <algorithm>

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

class Rewriter {
 public:
  Rewriter(const ir::Graph& old, ir::Graph& graph, const Rule& rule, const Edit& edit)
      : builder_(graph), copier_(old, builder_), rule_(rule), edit_(edit), live_(old.storage.size()) {
    mark(old.body, live_, edit.dropped_outputs);
    copier_.replace = [this](const ir::Node& node) { return replace(node); };
    if (edit.value) copier_.follow = std::bind_front(edit.value, std::ref(builder_));
    if (!edit.sizes.empty()) copier_.resize = [this](const ir::Dim& dim) { return sized(dim); };
    ir::Signature& signature = graph.signature;
    signature = {old.signature.symbols, old.signature.free_symbols};
    if (!edit.changes_signature()) signature.states = old.signature.states;

    ir::Values parameters(old.body.parameters.size());
    for (int i = 0; i < std::ssize(parameters); ++i) {
      if (edit.constants.contains(i)) {
        parameters[i] = builder_.constant(edit.constants.at(i));
      } else if (!edit.dropped_inputs.contains(i)) {
        signature.inputs.push_back(old.signature.inputs[i]);
        parameters[i] =
            builder_.add(ir::Parameter{}, {}, {copier_.sized(old.body.parameters[i].type())}).result();
        signature.inputs.back().type = parameters[i].type();
      }
    }
    const ir::Values results = copier_.copy(old.body, parameters);
    for (int i = 0; i < std::ssize(results); ++i) {
      if (edit.dropped_outputs.contains(i)) continue;
      signature.outputs.push_back(old.signature.outputs[i]);
      graph.body.results.push_back(results[i]);
      signature.outputs.back().type = results[i].type();
    }
  }

 private:
  ir::Dim sized(const ir::Dim& dim) const {
    return dim.substitute([&](const ir::Symbol& symbol) {
      return edit_.sizes.contains(symbol.id) ? ir::Dim(edit_.sizes.at(symbol.id)) : ir::Dim(symbol);
    });
  }

  std::optional<ir::Values> replace(const ir::Node& node) {
    if (!live_[node.id]) return ir::Values();
    if (auto values = edit_.node ? edit_.node(builder_, copier_, node) : std::nullopt) return values;
    const ir::Values inputs = copier_.at(node.inputs);
    if (const std::optional<double> taken = node.is<ir::If>() ? uniform_constant(inputs[0]) : std::nullopt)
      return copier_.copy(node.regions[*taken != 0 ? 0 : 1], {});
    if (node.is<ir::Call>())
      return edit_.call ? std::optional(edit_.call(builder_, node, inputs)) : std::nullopt;
    const bool is_asked = rule_ && node.types.size() == 1 && node.regions.empty();
    const ir::Value value = is_asked ? rule_(builder_, node, inputs) : ir::Value();
    if (value && value.type() != node.types[0])
      bug("a pass turned {} of {} into {}", name(node.op), to_string(node.types[0]), to_string(value.type()));
    return value ? std::optional(ir::Values{value}) : std::nullopt;
  }

  ir::Builder builder_;
  Copier copier_;
  const Rule& rule_;
  const Edit& edit_;
  std::vector<bool> live_;
};

}  // namespace

ir::Graph rewrite(const ir::Graph& graph, const Rule& rule) {
  ir::Graph result;
  const Rewriter rewriter(graph, result, rule, {});
  return result;
}

ir::Graph rewrite(const ir::Graph& graph, const Edit& edit) {
  ir::Graph result;
  const Rewriter rewriter(graph, result, {}, edit);
  return result;
}

std::vector<bool> live_nodes(const ir::Graph& graph) {
  std::vector<bool> live(graph.storage.size());
  mark(graph.body, live);
  return live;
}

bool is(ir::Value value, ir::Fn fn) {
  const auto* elementwise = value.as<ir::Elementwise>();
  return elementwise != nullptr && elementwise->fn == fn;
}

}  // namespace mlpk::passes
