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

// Builds a graph with the inputs of an old one, from that one's nodes.
class Copier {
 public:
  explicit Copier(const ir::Graph& old) : builder_(graph_) {
    graph_.signature = old.signature;
    graph_.signature.outputs.clear();
    graph_.signature.states.clear();
    for (const Value parameter : old.body.parameters)
      values_[parameter] = builder_.add(ir::Parameter{}, {}, {parameter.type()}).result();
  }

  Values mapped(const Values& old) const {
    return mlpk::mapped<Value>(old, [&](const Value value) { return values_.at(value); });
  }

  void define(const Values& old, const Values& values) {
    for (size_t i = 0; i < old.size(); ++i) values_[old[i]] = values[i];
  }

  // With other results than its own.
  ir::Region copy(const ir::Region& region, const Values& results) {
    std::vector<ir::Type> types;
    for (const Value parameter : region.parameters) types.push_back(parameter.type());
    return builder_.region(types, [&](const Values& parameters) {
      define(region.parameters, parameters);
      for (const ir::Node* node : region.nodes) copy(*node);
      return mapped(results);
    });
  }

  void copy(const ir::Node& node) {
    std::vector<ir::Region> regions;
    for (const ir::Region& region : node.regions) regions.push_back(copy(region, region.results));
    define(results(node), add(node, node.op, node.types, std::move(regions)));
  }

  // A node with the inputs and the origin of `like`.
  Values add(const ir::Node& like, ir::Op op, std::vector<ir::Type> types, std::vector<ir::Region> regions) {
    builder_.set_origin(like.origin);
    return results(builder_.add(std::move(op), mapped(like.inputs), std::move(types), std::move(regions)));
  }

  // `outputs` are values of the new graph.
  ir::Graph finish(const Values& outputs) {
    for (const Value value : outputs) {
      graph_.signature.outputs.push_back({fmt::format("output{}", graph_.body.results.size()), value.type()});
      graph_.body.results.push_back(value);
    }
    return std::move(graph_);
  }

 private:
  ir::Graph graph_;
  ir::Builder builder_;
  std::map<Value, Value> values_;
};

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
    copier.define(results(*node), copier.mapped(branch.results));
  }
}

// round(x), or that plus a zero point. A quantised layer does its own rounding, which such a value says
// nothing of.
bool is_rounded(Value value) {
  return passes::is(value, Fn::Round) ||
         (passes::is(value, Fn::Add) && passes::is(value.input(0), Fn::Round));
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

bool is_discontinuous(const ir::Node& node) {
  if (node.inputs.empty() || !is_float(node.inputs[0].dtype())) return false;
  if (const auto* op = node.as<ir::Elementwise>()) {
    constexpr std::array kSteps = {Fn::Floor, Fn::Ceil, Fn::Round, Fn::Rem, Fn::Eq, Fn::Lt, Fn::Le};
    return std::ranges::count(kSteps, op->fn) > 0;
  }
  if (node.is<ir::Cast>()) return !is_float(node.types[0].dtype) || is_storage_only(node.types[0].dtype);
  return node.is<ir::Quantize, ir::Bitcast, ir::ArgReduce, ir::Sort, ir::Suppress, ir::TreeEnsemble>();
}

ir::Graph straighten(const ir::Graph& graph, const std::set<const ir::Node*>& taken) {
  Copier copier(graph);
  Values outputs = graph.body.results;
  copy_straight(graph.body, taken, passes::live_nodes(graph), copier, outputs);
  return copier.finish(copier.mapped(outputs));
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
  Copier copier(graph);
  const Value last = std::ranges::max(values);
  for (const ir::Node* node : graph.body.nodes) {
    if (node->id <= last.node->id) copier.copy(*node);
  }
  return copier.finish(copier.mapped(values));
}

ir::Graph with_trips(const ir::Graph& graph, const ir::Node& loop, const Values& values, int64_t trips) {
  Copier copier(graph);
  for (const ir::Node* node : graph.body.nodes) {
    if (node->id < loop.id) copier.copy(*node);
  }
  const ir::Region& body = loop.regions[0];
  const int64_t kept = std::ssize(body.parameters);
  Values results(body.results.begin(), body.results.begin() + kept);
  std::vector<ir::Type> types(loop.types.begin(), loop.types.begin() + kept);
  for (const Value value : values) {
    results.push_back(value);
    ir::Shape& shape = types.emplace_back(value.type()).shape;
    shape.insert(shape.begin(), trips);
  }
  const Values given = copier.add(loop, ir::Loop{trips}, types, {copier.copy(body, results)});
  return copier.finish({given.begin() + kept, given.end()});
}

}  // namespace mlpk::check
