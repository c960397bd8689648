#include "packager/import/onnx/rejoin.h"

#include "packager/import/onnx/schedule.h"

namespace mlpk::import {
namespace {

// The first node keeps its branches, and with them their own names, behind a condition that is known.
onnx::Attribute arm(bool truth, std::span<const onnx::Node* const> nodes, const onnx::Node& whole) {
  const std::string condition = whole.inputs.at(0) + (truth ? " holds" : " does not hold");
  onnx::Graph graph;
  graph.initializers.push_back(
      {condition, {Tensor::from_ints(DType::Bool, {}, std::vector<int64_t>{truth})}});
  for (const onnx::Node* node : nodes) graph.nodes.push_back(*node);
  graph.nodes[0].inputs = {condition};
  for (const std::string& name : whole.outputs) graph.outputs.push_back({name});
  return {truth ? "then_branch" : "else_branch", std::make_shared<const onnx::Graph>(std::move(graph))};
}

}  // namespace

onnx::Node branch_over(const onnx::Graph& graph, std::span<const onnx::Node* const> nodes, size_t count) {
  std::set<std::string> read;
  for (const onnx::ValueInfo& output : graph.outputs) read.insert(output.name);
  for (const onnx::Node* node : nodes.subspan(count)) read.merge(names_read(*node));

  onnx::Node whole = {.name = nodes[0]->name, .op_type = "If", .inputs = nodes[0]->inputs};
  for (const onnx::Node* node : nodes.first(count)) {
    for (const std::string& name : node->outputs) {
      if (read.contains(name)) whole.outputs.push_back(name);
    }
  }
  whole.attributes = {arm(true, nodes.first(count), whole), arm(false, nodes.first(count), whole)};
  return whole;
}

}  // namespace mlpk::import
