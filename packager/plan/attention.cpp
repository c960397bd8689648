#include "packager/plan/attention.h"

#include <algorithm>
#include <optional>

#include "packager/ir/operands.h"

namespace mlpk::plan {
namespace {

constexpr int kLongestChain = 12;

// Follows nodes that keep rows whole and in order back to an Op, and adds those that lead to it to `nodes`.
template <class Op>
bool trace(ir::Value value, int depth, const ir::Node*& source, std::set<const ir::Node*>& nodes) {
  if (depth > kLongestChain) return false;
  if (source == nullptr && value.is<Op>()) source = value.node;
  bool leads = value.node == source;
  if (is_pointwise(*value.node) || value.is<ir::Reshape>()) {
    for (const ir::Value input : value.node->inputs) {
      if (input.rank() >= 2 && input.dim(-1) == value.dim(-1) && input.type().size() == value.type().size())
        leads |= trace<Op>(input, depth + 1, source, nodes);
    }
  }
  if (leads) nodes.insert(value.node);
  return leads;
}

std::optional<Attention> find_attention(const ir::Node& matmul, const ir::Region& region,
                                        const ir::Users& users) {
  if (!matmul.is<ir::MatMul>() || matmul.types[0].dtype != DType::F32) return std::nullopt;
  const ir::Value weights = matmul.inputs[0];
  const ir::Shape& shape = weights.shape();
  Attention found;
  if (weights.dim(-2).upper() < 1 || weights.dim(-1).lower() <= 0 ||
      !std::equal(shape.begin(), shape.end() - 1, matmul.types[0].shape.begin()) ||
      !trace<ir::Softmax>(weights, 0, found.softmax, found.nodes) ||
      !trace<ir::MatMul>(found.softmax->inputs[0], 0, found.scores, found.nodes) ||
      found.scores->types[0] != weights.type() ||
      !std::ranges::binary_search(region.nodes, found.scores->id, {}, &ir::Node::id)) {
    return std::nullopt;
  }
  // A few rows by weights are layers, which threads can share by columns.
  if (weights.dim(-2).upper() <= kFewQueries &&
      (stored_weights(matmul.inputs[1]) || stored_weights(found.scores->inputs[1])))
    return std::nullopt;

  std::map<ir::Value, size_t> inside = {{weights, 1}};
  for (const ir::Node* node : found.nodes) {
    for (const ir::Value input : node->inputs) ++inside[input];
  }
  // The scores are overwritten by their softmax, so nothing after that may read them.
  const bool closed = std::ranges::all_of(found.nodes, [&](const ir::Node* node) {
    return inside[node->result()] == users.of(node->result()).size();
  });
  std::set<const ir::Node*> after;
  trace<ir::Softmax>(weights, 0, found.softmax, after);
  const bool ordered = std::ranges::all_of(after, [&](const ir::Node* node) {
    return node == found.softmax || std::ranges::all_of(node->inputs, [&](ir::Value input) {
             return after.contains(input.node) || !found.nodes.contains(input.node);
           });
  });
  return closed && ordered ? std::optional(found) : std::nullopt;
}

void find_in(const ir::Region& region, const ir::Users& users, std::map<const ir::Node*, Attention>& found) {
  for (const ir::Node* node : region.nodes) {
    if (std::optional<Attention> attention = find_attention(*node, region, users))
      found.emplace(node, std::move(*attention));
    for (const ir::Region& inner : node->regions) find_in(inner, users, found);
  }
}

}  // namespace

std::map<const ir::Node*, Attention> find_attentions(const ir::Graph& graph) {
  std::map<const ir::Node*, Attention> found;
  find_in(graph.body, ir::Users(graph), found);
  return found;
}

}  // namespace mlpk::plan
