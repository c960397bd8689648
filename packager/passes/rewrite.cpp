#include "packager/passes/rewrite.h"

#include <algorithm>

#include "formats/base/error.h"
#include "formats/base/lists.h"
#include "packager/ir/quantized.h"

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

// A quantised layer has its window by pointer, and so gets a copy of its own.
std::span<ir::Dim> sizes_in(ir::Op& any) {
  if (auto* op = std::get_if<ir::Sizes>(&any)) return op->values;
  if (auto* op = std::get_if<ir::Slice>(&any)) return op->starts;
  if (auto* op = std::get_if<ir::Pad>(&any)) return op->before;
  if (auto* op = std::get_if<ir::Conv>(&any)) return op->window.before;
  if (auto* op = std::get_if<ir::Pool>(&any)) return op->window.before;
  if (auto* op = std::get_if<ir::Loop>(&any)) return {&op->capacity, 1};
  if (auto* op = std::get_if<ir::Call>(&any)) return op->dims;
  auto* layer = std::get_if<ir::QuantizedConv>(&any);
  if (layer == nullptr) return {};
  const auto filter = std::make_shared<ir::QuantizedFilter>(*layer->filter);
  layer->filter = filter;
  return filter->window.before;
}

class Rewriter {
 public:
  Rewriter(const ir::Graph& old, ir::Graph& graph, const Rule& rule, const Edit& edit)
      : builder_(graph), rule_(rule), edit_(edit), live_(old.storage.size()), values_(old.storage.size()) {
    mark(old.body, live_, edit.dropped_outputs);
    ir::Signature& signature = graph.signature;
    signature = {old.signature.symbols, old.signature.free_symbols};
    if (!edit.changes_signature()) signature.states = old.signature.states;

    ir::Values parameters(old.body.parameters.size());
    for (int i = 0; i < std::ssize(parameters); ++i) {
      if (edit.constants.contains(i)) {
        parameters[i] = builder_.constant(edit.constants.at(i));
      } else if (!edit.dropped_inputs.contains(i)) {
        signature.inputs.push_back(old.signature.inputs[i]);
        parameters[i] = builder_.add(ir::Parameter{}, {}, {sized(old.body.parameters[i].type())}).result();
        signature.inputs.back().type = parameters[i].type();
      }
    }
    copy_nodes(old.body, parameters);
    for (int i = 0; i < std::ssize(old.body.results); ++i) {
      if (edit.dropped_outputs.contains(i)) continue;
      signature.outputs.push_back(old.signature.outputs[i]);
      graph.body.results.push_back(mapped({old.body.results[i]})[0]);
      signature.outputs.back().type = graph.body.results.back().type();
    }
  }

 private:
  ir::Dim sized(const ir::Dim& dim) const {
    if (edit_.sizes.empty()) return dim;
    return dim.substitute([&](const ir::Symbol& symbol) {
      return edit_.sizes.contains(symbol.id) ? ir::Dim(edit_.sizes.at(symbol.id)) : ir::Dim(symbol);
    });
  }

  ir::Type sized(ir::Type type) const {
    for (ir::Dim& dim : type.shape) dim = sized(dim);
    return type;
  }

  ir::Op sized(ir::Op op) const {
    for (ir::Dim& dim : edit_.sizes.empty() ? std::span<ir::Dim>() : sizes_in(op)) dim = sized(dim);
    return op;
  }

  ir::Values mapped(const ir::Values& old) const {
    return mlpk::mapped<ir::Value>(
        old, [&](const ir::Value value) { return values_[value.node->id].at(value.index); });
  }

  void copy_nodes(const ir::Region& region, const ir::Values& parameters) {
    for (size_t i = 0; i < parameters.size(); ++i) values_[region.parameters[i].node->id] = {parameters[i]};
    for (const ir::Node* node : region.nodes) {
      if (live_[node->id]) values_[node->id] = copy(*node);
    }
  }

  ir::Values copy(const ir::Region& region, const ir::Values& parameters) {
    copy_nodes(region, parameters);
    return mapped(region.results);
  }

  ir::Values copy(const ir::Node& node) {
    const ir::Values inputs = mapped(node.inputs);
    if (node.is<ir::If>()) {
      if (const std::optional<double> taken = uniform_constant(inputs[0]))
        return copy(node.regions[*taken != 0 ? 0 : 1], {});
    }
    std::vector<ir::Region> regions;
    for (const ir::Region& region : node.regions) {
      std::vector<ir::Type> types;
      for (const ir::Value parameter : region.parameters) types.push_back(sized(parameter.type()));
      regions.push_back(
          builder_.region(types, [&](const ir::Values& parameters) { return copy(region, parameters); }));
    }
    builder_.set_origin(node.origin);
    if (node.is<ir::Call>()) {
      if (edit_.call) return edit_.call(builder_, node, inputs);
    } else if (rule_ && node.types.size() == 1 && regions.empty()) {
      if (const ir::Value value = rule_(builder_, node, inputs)) {
        if (value.type() != node.types[0]) {
          bug("a pass turned {} of {} into {}", name(node.op), to_string(node.types[0]),
              to_string(value.type()));
        }
        return {value};
      }
    }
    if (const auto* require = node.as<ir::Require>()) {
      builder_.require({sized(require->first), sized(require->second), require->exact, require->what});
      return {};
    }
    const auto types = mlpk::mapped<ir::Type>(node.types, [&](const ir::Type& type) { return sized(type); });
    return results(builder_.add(sized(node.op), inputs, types, std::move(regions)));
  }

  ir::Builder builder_;
  const Rule& rule_;
  const Edit& edit_;
  std::vector<bool> live_;
  std::vector<ir::Values> values_;  // by old node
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
