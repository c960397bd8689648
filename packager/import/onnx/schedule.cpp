#include "packager/import/onnx/schedule.h"

#include <map>

#include "formats/base/suggest.h"
#include "formats/base/unsupported.h"

namespace mlpk::import {
namespace {

using NameSet = std::set<std::string>;

NameSet outer_names_read(const onnx::Graph& graph) {
  NameSet names;
  for (const onnx::ValueInfo& output : graph.outputs) names.insert(output.name);
  for (const onnx::Node& node : graph.nodes) names.merge(names_read(node));
  for (const onnx::ValueInfo& input : graph.inputs) names.erase(input.name);
  for (const onnx::Initializer& initializer : graph.initializers) names.erase(initializer.name);
  for (const onnx::Node& node : graph.nodes) {
    for (const std::string& output : node.outputs) names.erase(output);
  }
  return names;
}

// The names that a graph has before any node. An input may have an initialiser as its default.
NameSet given_names(const onnx::Graph& graph) {
  NameSet names;
  for (const onnx::ValueInfo& input : graph.inputs) {
    if (!input.name.empty() && !names.insert(input.name).second)
      fail_unsupported("two inputs have the name {}", quote(input.name));
  }
  std::map<std::string_view, const onnx::Literal*> initializers;
  for (const auto& [name, value] : graph.initializers) {
    // Exporters do repeat a shared weight.
    const onnx::Literal& first = *initializers.try_emplace(name, &value).first->second;
    if (!name.empty() && (first.tensor != value.tensor || first.strings != value.strings))
      fail_unsupported("two initialisers that differ have the name {}", quote(name));
    names.insert(name);
  }
  return names;
}

std::map<std::string, size_t> find_producers(const onnx::Graph& graph) {
  const NameSet given = given_names(graph);
  std::map<std::string, size_t> producers;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const std::string& output : graph.nodes[index].outputs) {
      if (output.empty()) continue;
      if (given.contains(output))
        fail_unsupported("{} is an input or an initialiser, but a node gives it too", quote(output));
      if (!producers.emplace(output, index).second)
        fail_unsupported("two nodes give the value {}", quote(output));
    }
  }
  return producers;
}

// Each node that still waits reads another that does, so going back from one leads into a cycle.
[[noreturn]] void refuse_cycle(const onnx::Graph& graph, const std::map<std::string, size_t>& producers,
                               const std::map<size_t, int>& waiting, size_t index) {
  constexpr size_t kMostShown = 8;
  std::vector<std::string> path;
  std::map<size_t, size_t> reached;  // by node, the length of the path
  while (reached.emplace(index, path.size()).second) {
    for (const std::string& name : names_read(graph.nodes[index])) {
      if (!producers.contains(name) || waiting.at(producers.at(name)) == 0) continue;
      path.push_back(name);
      index = producers.at(name);
      break;
    }
  }
  std::string text = quote(path.back());
  const size_t first = reached.at(index);
  for (size_t i = first; i < std::min(path.size(), first + kMostShown); ++i)
    text += " needs " + quote(path[i]);
  fail_unsupported("its nodes form a cycle: {}{}", text,
                   path.size() > first + kMostShown ? " and so on" : "");
}

}  // namespace

NameSet names_read(const onnx::Node& node) {
  NameSet names(node.inputs.begin(), node.inputs.end());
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

std::vector<const onnx::Graph*> all_graphs(const onnx::Model& model) {
  std::vector<const onnx::Graph*> graphs = {&model.graph};
  for (const onnx::Function& function : model.functions) graphs.push_back(&function.body);
  for (size_t i = 0; i < graphs.size(); ++i) {
    for (const onnx::Node& node : graphs[i]->nodes)
      std::ranges::copy(subgraphs(node), std::back_inserter(graphs));
  }
  return graphs;
}

Schedule schedule(const onnx::Graph& graph) {
  const std::map<std::string, size_t> producers = find_producers(graph);
  Schedule result;

  // Backwards from the outputs: which nodes are needed, and how many values each waits for.
  std::map<size_t, int> waiting;
  std::vector<std::vector<size_t>> readers(graph.nodes.size());
  std::vector<std::string> pending = names_of(graph.outputs);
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
    if (count > 0) refuse_cycle(graph, producers, waiting, index);
  }
  return result;
}

}  // namespace mlpk::import
