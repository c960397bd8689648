#include "packager/plan/attention.h"

#include <algorithm>

namespace mlpk::plan {
namespace {

// With fewer queries, packing the keys and values would take longer than using them.
constexpr int64_t kFewestQueries = 8;
constexpr int kLongestChain = 8;

// Follows elementwise nodes of one shape back to an Op, and adds those that lead to it to `nodes`.
template <class Op>
bool trace(ir::Value value, const ir::Shape& shape, int depth, const ir::Node*& source,
           std::set<const ir::Node*>& nodes) {
  if (value.shape() != shape || depth > kLongestChain) return false;
  if (source == nullptr && value.is<Op>()) source = value.node;
  bool leads = value.node == source;
  if (value.is<ir::Elementwise, ir::Cast>()) {
    for (const ir::Value input : value.node->inputs)
      leads |= trace<Op>(input, shape, depth + 1, source, nodes);
  }
  if (leads) nodes.insert(value.node);
  return leads;
}

}  // namespace

std::map<ir::Value, int> count_uses(const ir::Graph& graph) {
  std::map<ir::Value, int> uses;
  const auto count = [&](const ir::Values& values) {
    for (const ir::Value value : values) ++uses[value];
  };
  count(graph.body.results);
  walk(graph.body, [&](const ir::Node& node) {
    count(node.inputs);
    for (const ir::Region& region : node.regions) count(region.results);
  });
  return uses;
}

std::optional<Attention> find_attention(const ir::Node& matmul, const ir::Region& region,
                                        const std::map<ir::Value, int>& uses) {
  if (!matmul.is<ir::MatMul>() || matmul.types[0].dtype != DType::F32) return std::nullopt;
  const ir::Value weights = matmul.inputs[0];
  const ir::Shape& shape = weights.shape();
  Attention found;
  if (weights.dim(-2).upper() < kFewestQueries || weights.dim(-1).lower() <= 0 ||
      !std::equal(shape.begin(), shape.end() - 1, matmul.types[0].shape.begin()) ||
      !trace<ir::Softmax>(weights, shape, 0, found.softmax, found.nodes) ||
      !trace<ir::MatMul>(found.softmax->inputs[0], shape, 0, found.scores, found.nodes) ||
      found.scores->types[0].dtype != DType::F32 ||
      !std::ranges::binary_search(region.nodes, found.scores->id, {}, &ir::Node::id)) {
    return std::nullopt;
  }
  std::map<ir::Value, int> inside = {{weights, 1}};
  for (const ir::Node* node : found.nodes) {
    for (const ir::Value input : node->inputs) ++inside[input];
  }
  // The scores are overwritten by their softmax, so nothing after that may read them.
  const bool closed = std::ranges::all_of(
      found.nodes, [&](const ir::Node* node) { return inside[node->result()] == uses.at(node->result()); });
  std::set<const ir::Node*> after;
  trace<ir::Softmax>(weights, shape, 0, found.softmax, after);
  const bool ordered = std::ranges::all_of(after, [&](const ir::Node* node) {
    return node == found.softmax || std::ranges::all_of(node->inputs, [&](ir::Value input) {
             return after.contains(input.node) || !found.nodes.contains(input.node);
           });
  });
  return closed && ordered ? std::optional(found) : std::nullopt;
}

}  // namespace mlpk::plan
