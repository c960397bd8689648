#include "packager/import/onnx/schedule.h"

#include <map>

#include "formats/error.h"
#include "formats/suggest.h"

namespace mlpk::import {
namespace {

using Names = std::set<std::string>;

Names outer_names_read(const onnx::Graph& graph) {
  Names names;
  for (const onnx::ValueInfo& output : graph.outputs) names.insert(output.name);
  for (const onnx::Node& node : graph.nodes) names.merge(names_read(node));
  for (const onnx::ValueInfo& input : graph.inputs) names.erase(input.name);
  for (const onnx::Initializer& initializer : graph.initializers) names.erase(initializer.name);
  for (const onnx::Node& node : graph.nodes) {
    for (const std::string& output : node.outputs) names.erase(output);
  }
  return names;
}

std::map<std::string, size_t> find_producers(const onnx::Graph& graph) {
  std::map<std::string, size_t> producers;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const std::string& output : graph.nodes[index].outputs) {
      if (!output.empty() && !producers.emplace(output, index).second) {
        fail("two nodes give the value {}", quote(output));
      }
    }
  }
  return producers;
}

}  // namespace

Names names_read(const onnx::Node& node) {
  Names names(node.inputs.begin(), node.inputs.end());
  for (const onnx::Graph* graph : subgraphs(node)) names.merge(outer_names_read(*graph));
  names.erase("");
  return names;
}

std::vector<const onnx::Graph*> subgraphs(const onnx::Node& node) {
  std::vector<const onnx::Graph*> graphs;
  for (const onnx::Attribute& attribute : node.attributes) {
    const auto* graph = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute.value);
    if (graph != nullptr) graphs.push_back(graph->get());
  }
  return graphs;
}

Schedule schedule(const onnx::Graph& graph) {
  const std::map<std::string, size_t> producers = find_producers(graph);
  Schedule result;

  // Backwards from the outputs: which nodes are needed, and how many values each waits for.
  std::map<size_t, int> waiting;
  std::vector<std::vector<size_t>> readers(graph.nodes.size());
  std::vector<std::string> pending;
  pending.reserve(graph.outputs.size());
  for (const onnx::ValueInfo& output : graph.outputs) pending.push_back(output.name);
  while (!pending.empty()) {
    const auto producer = producers.find(pending.back());
    result.used.insert(pending.back());
    pending.pop_back();
    if (producer == producers.end() || !waiting.emplace(producer->second, 0).second) continue;
    for (const std::string& name : names_read(graph.nodes[producer->second])) {
      pending.push_back(name);
      if (!producers.contains(name)) continue;
      readers[producers.at(name)].push_back(producer->second);
      ++waiting[producer->second];
    }
  }

  std::set<size_t> ready;
  for (const auto& [index, count] : waiting) {
    if (count == 0) ready.insert(index);
  }
  while (!ready.empty()) {
    const size_t index = ready.extract(ready.begin()).value();
    result.nodes.push_back(&graph.nodes[index]);
    for (const size_t reader : readers[index]) {
      if (--waiting[reader] == 0) ready.insert(reader);
    }
  }
  for (const auto& [index, count] : waiting) {
    if (count > 0) fail("the value {} depends on a cycle of nodes", quote(graph.nodes[index].outputs[0]));
  }
  return result;
}

}  // namespace mlpk::import
