#include "packager/check/probes.h"

#include <algorithm>
#include <array>
#include <map>

#include "formats/base/error.h"
#include "formats/base/lists.h"
#include "packager/ir/builder.h"
#include "packager/passes/rewrite.h"

namespace mlpk::check {
namespace {

using ir::Fn;
using ir::Value;
using ir::Values;

using passes::Copier;

// A graph with the inputs of an old one. `body` copies nodes of that, and gives the outputs.
ir::Graph derived(const ir::Graph& old, const std::function<Values(Copier&)>& body) {
  ir::Graph graph{{old.signature.symbols, old.signature.free_symbols, old.signature.inputs}};
  ir::Builder b(graph);
  Copier copier(old, b);
  for (const Value parameter : old.body.parameters)
    copier.set(parameter, b.add(ir::Parameter{}, {}, {parameter.type()}).result());
  graph.body.results = body(copier);
  for (const Value value : graph.body.results)
    graph.signature.outputs.push_back(
        {fmt::format("output{}", graph.signature.outputs.size()), value.type()});
  return graph;
}

void copy_straight(const ir::Region& region, const std::set<const ir::Node*>& taken,
                   const std::vector<bool>& live, Copier& copier, Values& conditions) {
  for (const ir::Node* node : region.nodes) {
    if (!live[node->id]) continue;
    if (node->as<ir::If>() == nullptr) {
      copier.copy(*node);
      continue;
    }
    conditions.push_back(node->inputs[0]);
    const ir::Region& branch = node->regions[taken.contains(node) ? 0 : 1];
    copy_straight(branch, taken, live, copier, conditions);
    for (const Value result : results(*node)) copier.set(result, copier.at(branch.results[result.index]));
  }
}

// Whether the least change of a float operand can change the result by a whole step, as in a comparison.
bool is_discontinuous(const ir::Node& node) {
  if (node.inputs.empty() || !is_float(node.inputs[0].dtype())) return false;
  if (const auto* op = node.as<ir::Elementwise>()) {
    constexpr std::array kSteps = {Fn::Floor, Fn::Ceil, Fn::Round, Fn::Rem, Fn::Eq, Fn::Lt, Fn::Le};
    return std::ranges::count(kSteps, op->fn) > 0;
  }
  if (node.is<ir::Cast>()) return !is_float(node.types[0].dtype) || is_storage_only(node.types[0].dtype);
  return node.is<ir::Quantize, ir::Bitcast, ir::ArgReduce, ir::Sort, ir::Suppress, ir::TreeEnsemble>();
}

// round(x), or that plus a zero point. A quantised layer does its own rounding, which such a value says
// nothing of.
bool is_rounded(Value value) {
  return is(value, Fn::Round) || (is(value, Fn::Add) && is(value.input(0), Fn::Round));
}

// The values of the region that are probes, unless they are constant.
std::set<Value> boundaries(const ir::Region& region, const std::vector<bool>& live) {
  std::set<Value> found;
  for (const Value result : region.results) found.insert(source_of(result));
  for (const ir::Node* node : region.nodes) {
    if (!live[node->id]) continue;
    for (const Value used : dependencies(*node)) {
      if (used.node->origin != node->origin || (is_discontinuous(*node) && !is_rounded(used)) ||
          has_effect(*node))
        found.insert(source_of(used));
    }
  }
  return found;
}

}  // namespace

ir::Graph straighten(const ir::Graph& graph, const std::set<const ir::Node*>& taken) {
  return derived(graph, [&](Copier& copier) {
    Values outputs = graph.body.results;
    copy_straight(graph.body, taken, passes::live_nodes(graph), copier, outputs);
    return copier.at(outputs);
  });
}

Value source_of(Value value) {
  while (value.is<ir::Reshape, ir::Broadcast>()) value = value.input(0);
  return value;
}

std::vector<Probe> probes_of(const ir::Graph& graph, const ir::Region& region) {
  const std::vector<bool> live = passes::live_nodes(graph);
  const std::set<Value> wanted = boundaries(region, live);
  std::map<Value, Probe> varying;  // what each value is computed from, as its users see that
  for (const Value parameter : region.parameters) varying[parameter] = {parameter, {parameter}};

  std::vector<Probe> probes;
  for (const ir::Node* node : region.nodes) {
    if (!live[node->id]) continue;
    Probe probe{.has_step = is_discontinuous(*node)};
    for (const Value used : dependencies(*node)) {
      const auto found = varying.find(used);
      if (found == varying.end()) continue;
      probe.operands.insert(found->second.operands.begin(), found->second.operands.end());
      probe.has_step |= found->second.has_step;
    }
    if (probe.operands.empty()) continue;
    for (const Value result : results(*node)) {
      probe.value = result;
      const bool is_probe = wanted.contains(result);
      if (is_probe) probes.push_back(probe);
      varying[result] = is_probe ? Probe{result, {result}} : probe;
    }
  }
  return probes;
}

ir::Graph with_outputs(const ir::Graph& graph, const Values& values) {
  const Value last = std::ranges::max(values);
  return derived(graph, [&](Copier& copier) {
    for (const ir::Node* node : graph.body.nodes) {
      if (node->id <= last.node->id) copier.copy(*node);
    }
    return copier.at(values);
  });
}

ir::Graph with_trips(const ir::Graph& graph, const ir::Node& loop, const Values& values, int64_t trips) {
  ir::Region body = loop.regions[0];
  const int64_t kept = std::ssize(body.parameters);
  body.results.resize(kept);
  std::vector<ir::Type> types(loop.types.begin(), loop.types.begin() + kept);
  for (const Value value : values) {
    body.results.push_back(value);
    ir::Shape& shape = types.emplace_back(value.type()).shape;
    shape.insert(shape.begin(), trips);
  }
  return derived(graph, [&](Copier& copier) {
    for (const ir::Node* node : graph.body.nodes) {
      if (node->id < loop.id) copier.copy(*node);
    }
    const Values given = copier.copy({loop.id, ir::Loop{trips}, loop.inputs, types, {body}, loop.origin});
    return Values(given.begin() + kept, given.end());
  });
}

}  // namespace mlpk::check
