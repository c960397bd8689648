// Merges nodes that apply the same operation to the same values.
#include <map>
#include <tuple>

#include "packager/passes/passes.h"
#include "packager/passes/rewrite.h"

namespace mlpk::passes {
namespace {

// Keeps different constants, which all have no inputs, out of one bucket.
size_t fingerprint(const ir::Node& node) {
  const auto* constant = node.as<ir::Constant>();
  if (constant == nullptr) return 0;
  const std::string_view bytes(constant->value.data<char>(), constant->value.byte_count());
  return std::hash<std::string_view>()(bytes.substr(0, 1024)) + bytes.size();
}

// By node: the region that holds it.
void find_regions(const ir::Region& region, std::vector<const ir::Region*>& regions) {
  for (const ir::Node* node : region.nodes) {
    regions[node->id] = &region;
    for (const ir::Region& inner : node->regions) find_regions(inner, regions);
  }
}

}  // namespace

ir::Graph share(const ir::Graph& graph, const Options& /*options*/) {
  std::vector<const ir::Region*> regions(graph.storage.size());
  find_regions(graph.body, regions);
  std::map<std::tuple<const ir::Region*, size_t, size_t, ir::Values>, ir::Values> seen;
  return rewrite(graph, [&](ir::Builder& b, const ir::Node& node, const ir::Values& inputs) {
    ir::Values& candidates = seen[{regions[node.id], node.op.index(), fingerprint(node), inputs}];
    for (const ir::Value candidate : candidates) {
      if (candidate.node->types == node.types && candidate.node->op == node.op) return candidate;
    }
    return candidates.emplace_back(b.add(node.op, inputs, node.types).result());
  });
}

}  // namespace mlpk::passes
