// Merges nodes that apply the same operation to the same values.
#include <algorithm>
#include <map>
#include <tuple>

#include "formats/tensor/by_content.h"
#include "packager/passes/passes.h"
#include "packager/passes/rewrite.h"

namespace mlpk::passes {
namespace {

// What tells apart the nodes that a graph may have by the thousand on the same inputs, or on none.
struct Traits {
  std::vector<ir::Dim> sizes;
  size_t data = 0;  // a number for a constant's bytes, or the address of a table

  bool operator<(const Traits& other) const {
    return data != other.data ? data < other.data : ir::ByNormalForm()(sizes, other.sizes);
  }
};

Traits traits_of(const ir::Node& node, std::map<Tensor, size_t, ByContent>& contents) {
  Traits traits{node.types[0].shape};
  ir::Op copy = node.op;
  std::ranges::copy(sizes_in(copy), std::back_inserter(traits.sizes));
  if (const auto* op = node.as<ir::Constant>())
    traits.data = contents.emplace(op->value, contents.size()).first->second;
  if (const auto* op = node.as<ir::QuantizedConv>()) traits.data = reinterpret_cast<size_t>(op->filter.get());
  if (const auto* op = node.as<ir::TreeEnsemble>()) traits.data = reinterpret_cast<size_t>(op->forest.get());
  return traits;
}

}  // namespace

ir::Graph share(const ir::Graph& graph, const Options& /*options*/) {
  std::map<Tensor, size_t, ByContent> contents;
  std::map<std::tuple<int, size_t, ir::Values, Traits>, ir::Values> seen;
  return rewrite(graph, [&](ir::Builder& b, const ir::Node& node, const ir::Values& inputs) {
    ir::Values& candidates = seen[{b.region_number(), node.op.index(), inputs, traits_of(node, contents)}];
    for (const ir::Value candidate : candidates) {
      if (candidate.node->types == node.types && candidate.node->op == node.op) return candidate;
    }
    return candidates.emplace_back(b.clone(node, inputs));
  });
}

}  // namespace mlpk::passes
