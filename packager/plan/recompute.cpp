#include "packager/plan/recompute.h"

#include <algorithm>

#include "packager/ir/append.h"
#include "packager/ir/operands.h"

namespace mlpk::plan {
namespace {

using ir::Value;

// A mask up to this size is stored, and then read by every head of every layer.
constexpr int64_t kSmallMask = 1 << 16;
constexpr int kMostOperations = 24;
constexpr int kMostOnCache = 3;

bool is_cheap(const ir::Node& node) {
  const auto* op = node.as<ir::Elementwise>();
  if (op != nullptr)
    return (op->fn < ir::Fn::Sqrt || op->fn > ir::Fn::Atan) && op->fn != ir::Fn::Pow && op->fn != ir::Fn::Rem;
  return is_pointwise(node) || node.is<ir::Pad>();
}

// Integer arithmetic starts by widening its bytes and taking their zero point off.
bool is_centring(const ir::Node& node) {
  return is(node.result(), ir::Fn::Sub) && is_integer(node.types[0].dtype) && is_widening(node.inputs[0]) &&
         uniform_constant(node.inputs[1]);
}

bool is_square(Value value) {
  return value.rank() >= 2 && std::min(value.dim(-2).upper(), value.dim(-1).upper()) > 1 &&
         (value.dim(-2) * value.dim(-1)).upper() > kSmallMask;
}

// By value: the operations that make a square from rows, columns and what is in memory anyway.
std::map<Value, int> find_squares(const ir::Graph& graph) {
  std::map<Value, int> operations;
  walk(graph.body, [&](const ir::Node& node) {
    if ((!is_cheap(node) && !is_view(node)) || !is_square(node.result())) return;
    int count = is_view(node) ? 0 : 1;
    for (const Value input : node.inputs) {
      const auto inner = operations.find(input);
      if (inner != operations.end()) {
        count += inner->second;
      } else if (!input.is<ir::Parameter, ir::Constant>() &&
                 (is_square(input) || input.type().size() == node.types[0].size())) {
        return;
      }
    }
    if (count <= kMostOperations) operations[node.result()] = count;
  });
  return operations;
}

void add_functions_of_caches(const ir::Graph& graph, std::set<Value>& found) {
  std::map<Value, int> depths;
  for (const ir::Append& append : find_appends(graph)) depths[graph.body.results[append.output]] = 0;
  walk(graph.body, [&](const ir::Node& node) {
    if (depths.empty() || (!is_view(node) && (!is_cheap(node) || node.is<ir::Pad>()))) return;
    const auto is_whole = [&](Value input) { return is_view(node) || input.shape() == node.types[0].shape; };
    if (std::ranges::count_if(node.inputs, is_whole) != 1) return;
    const auto source = depths.find(*std::ranges::find_if(node.inputs, is_whole));
    if (source == depths.end() || source->second + (is_view(node) ? 0 : 1) > kMostOnCache) return;
    depths[node.result()] = source->second + (is_view(node) ? 0 : 1);
    found.insert(node.result());
  });
}

}  // namespace

std::set<Value> recomputed_values(const ir::Graph& graph,
                                  const std::map<const ir::Node*, Attention>& attentions) {
  std::set<Value> found;
  const std::map<Value, int> squares = attentions.empty() ? std::map<Value, int>() : find_squares(graph);
  ir::Values pending;
  for (const auto& [product, attention] : attentions) {
    for (const ir::Node* node : attention.nodes) {
      if (node != attention.scores) pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
    }
  }
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (squares.contains(value) && found.insert(value).second)
      pending.insert(pending.end(), value.node->inputs.begin(), value.node->inputs.end());
  }
  add_functions_of_caches(graph, found);
  walk(graph.body, [&](const ir::Node& node) {
    if (node.types.size() == 1 && (is_widening(node.result()) || is_centring(node)))
      found.insert(node.result());
  });
  return found;
}

}  // namespace mlpk::plan
