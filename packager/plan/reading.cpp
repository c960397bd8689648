#include "packager/plan/reading.h"

#include <algorithm>

#include "packager/ir/operands.h"
#include "packager/ir/reshape.h"

namespace mlpk::plan {

using ir::Node;
using ir::Value;

Operand operand_of(const Node& anchor, size_t position, bool small_processor) {
  if (anchor.is<ir::QuantizedConv, ir::QuantizedAdd, ir::Fourier>() ||
      (anchor.is<ir::Lookup>() && position == 1))
    return {Reading::Dense};
  if (anchor.is<ir::Reduce, ir::Softmax, ir::Normalize>() || (anchor.is<ir::Scatter>() && position == 0))
    return {Reading::Once};
  const Value value = anchor.inputs[position];
  if (anchor.is<ir::Pool>()) return {Reading::ChannelsLast, is_widening(value)};
  if (!anchor.is<ir::MatMul, ir::Conv>()) return {};

  const bool is_plain = small_processor || operands_of(anchor) == ir::Operands::Plain;
  const bool has_weights = stored_weights(anchor.inputs[1]).has_value();
  if (position == 1) return {Reading::Repeatedly, has_weights || !is_plain};
  if (!is_plain)
    return {
        has_weights && operands_of(anchor) == ir::Operands::BFloats ? Reading::Dense : Reading::Repeatedly,
        true};
  if (anchor.is<ir::MatMul>()) return {Reading::Strided};
  return {Reading::ChannelsLast, is_depthwise(anchor) && is_widening(value)};
}

bool is_expression(const Node& node) {
  return is_view(node) || is_pointwise(node) || node.is<ir::Pad, ir::Gather, ir::Iota, ir::Sizes>();
}

bool takes_epilogue(const Node& anchor, bool small_processor) {
  return anchor.is<ir::MatMul, ir::Conv, ir::Pool, ir::Reduce, ir::Softmax, ir::Normalize>() ||
         (anchor.is<ir::QuantizedConv>() && !small_processor);
}

bool writes_dense(const Node& anchor, bool small_processor) {
  return anchor.is<ir::QuantizedAdd, ir::Fourier>() || (anchor.is<ir::QuantizedConv>() && small_processor);
}

bool merges_axes(const Node& node, bool only_innermost) {
  if (!node.is<ir::Reshape>()) return false;
  const std::vector<ir::AxisGroup> groups = ir::match_axes(node.inputs[0].shape(), node.types[0].shape);
  return std::any_of(only_innermost && !groups.empty() ? groups.end() - 1 : groups.begin(), groups.end(),
                     [](const ir::AxisGroup& group) { return group.from.size() > 1; });
}

bool moves_innermost(const Node& node) {
  const auto* transpose = node.as<ir::Transpose>();
  const int axis = innermost_axis(node.types[0].shape);
  return transpose != nullptr && axis >= 0 &&
         transpose->permutation[axis] != innermost_axis(node.inputs[0].shape());
}

std::map<Value, std::optional<View>> strides_of_views(const ir::Graph& graph,
                                                      std::map<Value, std::optional<View>> known) {
  walk(graph.body, [&](const Node& node) {
    if (!is_view(node)) return;
    const Value input = node.inputs[0];
    const View dense = dense_view(0, input.shape());
    const auto inner = known.find(input);
    known[node.result()] = through(node, inner == known.end() ? dense : inner->second.value_or(dense));
  });
  return known;
}

std::set<Value> find_tables(const ir::Graph& graph) {
  std::set<Value> multiplied;
  ir::Values gathered;
  walk(graph.body, [&](const Node& node) {
    if (const Value matrix = node.is<ir::MatMul>() ? ir::transposed_matrix(node.inputs[1]) : Value())
      multiplied.insert(matrix);
    if (node.is<ir::Gather>() && node.inputs[0].rank() == 2) gathered.push_back(node.inputs[0]);
  });
  std::set<Value> tables;
  for (const Value table : gathered) {
    const std::optional<ir::StoredWeights> weights = stored_rows(table);
    if (weights && table.dtype() == DType::F32 &&
        (multiplied.contains(table) || info(weights->stored.dtype()).bits < 8))
      tables.insert(table);
  }
  return tables;
}

}  // namespace mlpk::plan
