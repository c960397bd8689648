// Pushes transposes towards the outputs, where they meet and cancel.
//
// Convolutions and pools are channels-last, so a channels-first model is imported with a transpose on each
// side of every one. relu(transpose(x)) becomes transpose(relu(x)), and likewise for every operation that
// can work in any order of axes. The builder then merges that transpose with the next layer's, to nothing.
#include <algorithm>
#include <set>

#include "packager/ir/append.h"
#include "packager/ir/reshape.h"
#include "packager/passes/passes.h"
#include "packager/passes/rewrite.h"

namespace mlpk::passes {
namespace {

using ir::Axes;
using ir::permuted;

// The operand whose order of axes the operation takes: the newest that is as large as any. Following the
// newest lets a residual stream settle into the order of its branches.
Value leader(const ir::Node& node, const Values& inputs) {
  const auto weight = [&](Value value) {
    const bool whole = node.is<ir::Concat>() || value.shape() == node.types[0].shape;
    const Value source = value.is<ir::Transpose>() ? value.input(0) : value;
    const bool computed = !source.is<ir::Constant, ir::Broadcast>();
    return std::tuple(computed, whole, source.node->id);
  };
  return std::ranges::max(inputs, {}, weight);
}

// The operation as it reads on operands whose axis a was axis `back[a]`, and whose axis b is now `forth[b]`.
std::optional<ir::Op> reordered(const ir::Node& node, const Axes& back, const Axes& forth) {
  ir::Op op = node.op;
  if (auto* slice = std::get_if<ir::Slice>(&op)) {
    *slice = {permuted(slice->starts, back), permuted(slice->steps, back)};
  } else if (auto* pad = std::get_if<ir::Pad>(&op)) {
    pad->before = permuted(pad->before, back);
  } else if (auto* concat = std::get_if<ir::Concat>(&op)) {
    concat->axis = forth[concat->axis];
  } else if (auto* reduce = std::get_if<ir::Reduce>(&op)) {
    for (int& axis : reduce->axes) axis = forth[axis];
    std::ranges::sort(reduce->axes);
  } else if (auto* arg = std::get_if<ir::ArgReduce>(&op)) {
    arg->axis = forth[arg->axis];
  } else if (auto* softmax = std::get_if<ir::Softmax>(&op)) {
    if (softmax->axis == std::ssize(forth) - 1 && forth.back() != softmax->axis) return std::nullopt;
    softmax->axis = forth[softmax->axis];
  } else if (node.is<ir::Normalize>()) {
    if (forth.back() != std::ssize(forth) - 1) return std::nullopt;
  } else if (auto* gather = std::get_if<ir::Gather>(&op)) {
    if (node.types[0].rank() != std::ssize(forth)) return std::nullopt;
    gather->follows = permuted(gather->follows, back);
    for (int& axis : gather->follows) axis = axis == ir::kIndexed ? axis : forth[axis];
  } else if (auto* dequantize = std::get_if<ir::Dequantize>(&op)) {
    dequantize->blocks = permuted(dequantize->blocks, back);
  } else if (!is_pointwise(node) && !node.is<ir::Broadcast, ir::QuantizedAdd>()) {
    return std::nullopt;
  }
  return op;
}

// Reshapes in the source's order: each group of axes goes where the last of its members lies there.
// A transpose stays in front only if the members of some group are not already neighbours in order.
Value sink_through_reshape(ir::Builder& b, Value x, const ir::Shape& shape) {
  const Axes& forth = x.as<ir::Transpose>()->permutation;
  std::vector<ir::AxisGroup> groups = ir::match_axes(x.shape(), shape);
  if (x.type().size() != ir::product(shape) || x.type().size() == 0) return {};
  std::ranges::sort(groups, {}, [&](const ir::AxisGroup& group) {
    return group.from.empty() ? -1 : std::ranges::max(permuted(forth, group.from));
  });

  Axes from;
  Axes to;
  for (const ir::AxisGroup& group : groups) {
    from.insert(from.end(), group.from.begin(), group.from.end());
    to.insert(to.end(), group.to.begin(), group.to.end());
  }
  // Axes of size 1 can go anywhere. Where they were, they leave an order that has not changed unchanged.
  const auto add_unit_axes = [](Axes& order, const ir::Shape& sizes, const Axes& places) {
    for (int place = 0; place < std::ssize(places); ++place) {
      if (sizes[places[place]] == 1) order.insert(order.begin() + place, places[place]);
    }
  };
  add_unit_axes(from, x.shape(), ir::inverse(forth));
  add_unit_axes(to, shape, ir::all_axes(static_cast<int>(shape.size())));
  return b.transpose(b.reshape(b.transpose(x, from), permuted(shape, to)), ir::inverse(to));
}

// A Gather's indices come in the order of the data's axes, so they move with those.
Values reordered_operands(const ir::Node& node, const Values& inputs, const Axes& back) {
  const auto* gather = node.as<ir::Gather>();
  if (gather == nullptr) return inputs;
  Values by_axis;
  auto index = inputs.begin() + 1;
  for (const int follows : gather->follows) by_axis.push_back(follows == ir::kIndexed ? *index++ : Value());
  Values operands = permuted(by_axis, back);
  std::erase(operands, Value());
  operands.insert(operands.begin(), inputs[0]);
  return operands;
}

Value push(ir::Builder& b, const ir::Node& node, const Values& inputs) {
  if (inputs.empty()) return {};
  const ir::Type& type = node.types[0];
  if (const auto* transpose = node.as<ir::Transpose>()) return b.transpose(inputs[0], transpose->permutation);
  const bool has_peers = node.is<ir::Elementwise, ir::QuantizedAdd, ir::Concat>();
  const Value lead = has_peers ? leader(node, inputs) : inputs[0];
  const auto* transpose = lead.as<ir::Transpose>();
  if (node.is<ir::Reshape>()) {
    return transpose != nullptr ? sink_through_reshape(b, lead, type.shape) : b.reshape(lead, type.shape);
  }
  if (transpose == nullptr) return {};

  const Axes& forth = transpose->permutation;
  const Axes back = ir::inverse(forth);
  std::optional<ir::Op> op = reordered(node, back, forth);
  if (!op) return {};
  Values operands = reordered_operands(node, inputs, back);
  for (Value& operand : std::span(operands).first(node.is<ir::Lookup>() ? 1 : operands.size())) {
    if (operand.rank() > 0) operand = b.transpose(operand, back);
  }
  return b.transpose(b.one(std::move(*op), operands, {type.dtype, permuted(type.shape, back)}), forth);
}

}  // namespace

ir::Graph layout(const ir::Graph& graph, const Options& /*options*/) {
  // A cache has the order of axes that it came in with.
  std::set<const ir::Node*> appends;
  for (const ir::Append& append : find_appends(graph)) appends.insert(append.node);
  return rewrite(graph, [&](ir::Builder& b, const ir::Node& node, const Values& inputs) {
    return appends.contains(&node) ? Value() : push(b, node, inputs);
  });
}

}  // namespace mlpk::passes
