#include "packager/tasks/last_position.h"

#include <map>

#include "packager/passes/rewrite.h"

namespace mlpk::tasks {
namespace {

using ir::Dim;
using ir::Value;

constexpr int kDeepest = 200;

class Slicer {
 public:
  Slicer(ir::Builder& b, const ir::Symbol& count)
      : b_(b), count_(count), needed_(passes::live_nodes(b.graph())) {}

  Value last(Value value, int axis, int depth) {
    const auto [known, is_new] = done_.try_emplace({value, axis});
    if (!is_new) return known->second;
    const ir::Node& node = *value.node;
    const bool is_own =
        !needed_[node.id] && depth < kDeepest && node.types.size() == 1 && axis_of(value) == axis;
    if (!is_own ||
        !std::ranges::all_of(node.inputs,
                             [&](Value input) { return !varies(input) || follows(node, input, axis); }) ||
        std::ranges::none_of(node.inputs, [&](Value input) { return varies(input); }))
      return known->second = b_.slice(value, axis, Dim(count_) - 1, 1);
    const auto inputs = mapped<Value>(node.inputs, [&](Value input) {
      return varies(input) ? last(input, axis_of(input), depth + 1) : input;
    });
    ir::Type type = value.type();
    type.shape[axis] = 1;
    b_.set_origin(node.origin);
    return known->second = b_.add(node.op, inputs, {type}).result();
  }

 private:
  bool varies(Value value) const { return !value.type().size().is_constant(); }

  // -1 unless it is the only one whose size is not a constant.
  int axis_of(Value value) const {
    const ir::Shape& shape = value.shape();
    const auto axis = std::ranges::find(shape, Dim(count_));
    return axis != shape.end() && std::ranges::count(shape, false, &Dim::is_constant) == 1
               ? static_cast<int>(axis - shape.begin())
               : -1;
  }

  // Whether each position of the result takes only the same one of this input.
  bool follows(const ir::Node& node, Value input, int axis) const {
    const int own = axis_of(input);
    const auto before = [](Value value, int end) { return ir::product(std::span(value.shape()).first(end)); };
    if (own < 0) return false;
    if (node.is<ir::Reshape>()) return before(input, own) == before(node.result(), axis);
    if (own != axis) return false;
    if (const auto* op = node.as<ir::Dequantize>()) return op->blocks[axis] == 1;
    if (const auto* op = node.as<ir::Reduce>()) return !contains(op->axes, axis);
    if (node.is<ir::MatMul>()) return !varies(node.inputs[1]) && axis < input.rank() - 1;
    return is_pointwise(node) || node.is<ir::Broadcast>() ||
           (node.is<ir::Normalize>() && axis < input.rank() - 1);
  }

  ir::Builder& b_;
  ir::Symbol count_;
  std::vector<bool> needed_;
  std::map<std::pair<Value, int>, Value> done_;
};

}  // namespace

Value last_position(ir::Builder& b, Value value, const Dim& count) {
  const std::optional<ir::Symbol> symbol = count.as_symbol();
  if (!symbol || value.dim(1) != count) return b.slice(value, 1, value.dim(1) - 1, 1);
  return Slicer(b, *symbol).last(value, 1, 0);
}

}  // namespace mlpk::tasks
