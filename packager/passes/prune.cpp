// Drops the inputs that an internal function does not read, and the outputs that none of its callers reads.
// Each can make more of the other, in callers and in callees, so this repeats until nothing changes.
#include "packager/passes/passes.h"
#include "packager/passes/rebuild.h"

namespace mlpk::passes {
namespace {

std::set<ir::Value> used_values(const ir::Graph& graph) {
  const std::vector<bool> live = live_nodes(graph);
  std::set<ir::Value> used(graph.body.results.begin(), graph.body.results.end());
  walk(graph.body, [&](const ir::Node& node) {
    if (!live[node.id]) return;
    used.insert(node.inputs.begin(), node.inputs.end());
    for (const ir::Region& region : node.regions) used.insert(region.results.begin(), region.results.end());
  });
  return used;
}

std::map<const ir::Function*, Edit> unused_ports(const ir::Module& module) {
  std::map<const ir::Function*, Edit> edits;
  for (const ir::FunctionPtr& function : module.functions) {
    const bool is_internal = function->convention == ir::Convention::Internal;
    const std::vector<const ir::Node*> calls = calls_in(*function);
    if (!is_internal && calls.empty()) continue;

    const std::set<ir::Value> used = used_values(*function->graph);
    for (const ir::Node* call : calls) {
      const auto callee = edits.find(call->as<ir::Call>()->callee.get());
      if (callee == edits.end()) continue;
      std::erase_if(callee->second.dropped_outputs, [&](int i) { return used.contains(call->result(i)); });
    }
    if (!is_internal) continue;
    // Its callers come later, and take back the outputs that they read.
    Edit& edit = edits[function.get()];
    const ir::Region& body = function->graph->body;
    for (int i = 0; i < std::ssize(body.results); ++i) edit.dropped_outputs.insert(i);
    for (int i = 0; i < std::ssize(body.parameters); ++i) {
      if (!used.contains(body.parameters[i])) edit.dropped_inputs.insert(i);
    }
  }
  std::erase_if(edits, [](const auto& entry) { return !entry.second.changes_signature(); });
  return edits;
}

}  // namespace

ir::Module prune(const ir::Module& module, const Options& /*options*/) {
  ir::Module result = module;
  for (auto edits = unused_ports(result); !edits.empty(); edits = unused_ports(result))
    result = rebuild(result, edits);
  return result;
}

}  // namespace mlpk::passes
