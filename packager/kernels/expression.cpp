#include "packager/kernels/expression.h"

#include <algorithm>
#include <cmath>

#include "formats/base/error.h"
#include "packager/ir/reshape.h"
#include "packager/kernels/arithmetic.h"

namespace mlpk::kernels {
namespace {

using ir::Fn;
using ir::Value;

// The index in `from` of the element that has `index` in `to`.
Index before_reshape(const Index& index, const ir::Shape& from, const ir::Shape& to) {
  Index result(from.size(), 0);
  for (const ir::AxisGroup& group : ir::match_axes(from, to)) {
    const Dim position = flatten(ir::permuted(index, group.to), ir::permuted(to, group.to));
    const Index part = unflatten(position, ir::permuted(from, group.from));
    for (size_t i = 0; i < part.size(); ++i) result[group.from[i]] = part[i];
  }
  return result;
}

Index before_view(const ir::Node& node, const Index& index) {
  const Value input = node.inputs[0];
  if (node.is<ir::Reshape>()) return before_reshape(index, input.shape(), node.types[0].shape);
  if (node.is<ir::Broadcast>()) return stretched(index, input);
  Index result = index;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    if (const auto* transpose = node.as<ir::Transpose>()) result[transpose->permutation[axis]] = index[axis];
    if (const auto* slice = node.as<ir::Slice>())
      result[axis] = slice->starts[axis] + index[axis] * slice->steps[axis];
  }
  return result;
}

const Tensor* scalar_constant(Value value) {
  const auto* constant = value.as<ir::Constant>();
  return constant != nullptr && constant->value.size() == 1 ? &constant->value : nullptr;
}

bool is_number(Value value) {
  const Tensor* constant = scalar_constant(value);
  return constant != nullptr && !std::isnan(constant->as_double(0));
}

bool computes_on_vectors(const ir::Node& node) {
  const DType operand = node.inputs.back().dtype();
  if (node.is<ir::Cast>()) return operand == DType::Bool && node.types[0].dtype == DType::F32;
  const auto* elementwise = node.as<ir::Elementwise>();
  if (elementwise == nullptr) return false;
  const Fn fn = elementwise->fn;
  if (operand == DType::Bool) return fn == Fn::Not || fn == Fn::And || fn == Fn::Or || fn == Fn::Xor;
  return operand == DType::F32 && has_vector_form(fn);
}

}  // namespace

Index stretched(Index index, Value operand) {
  for (int axis = 0; axis < operand.rank(); ++axis) {
    if (operand.dim(axis) == 1) index[axis] = 0;
  }
  return index;
}

Expr load_vector(const Expr& address, const Dim& count, int width) {
  if (count == width) return kir::call(kir::kVector, "mlpk_vload", {address});
  return kir::call(kir::kVector, "mlpk_vload_first", {address, count});
}

Expr store_vector(const Expr& address, const Expr& value, const Dim& count, int width) {
  if (count == width) return kir::call(kir::kVoid, "mlpk_vstore", {address, value});
  return kir::call(kir::kVoid, "mlpk_vstore_first", {address, value, count});
}

Evaluator::Evaluator(Kernel& kernel, std::optional<Lanes> lanes)
    : kernel_(kernel),
      code_(kernel.code()),
      lanes_(lanes.value_or(Lanes{0, 1})),
      has_lanes_(lanes.has_value()) {
  if (lanes_.count != 1) lane_symbol_ = lanes_.first.as_symbol();
}

bool Evaluator::varies(const Dim& position) const { return lane_symbol_ && position.uses(*lane_symbol_); }

bool Evaluator::varies(const Index& index) const {
  return std::ranges::any_of(index, [&](const Dim& position) { return varies(position); });
}

Expr Evaluator::scalar(Value value, const Index& index) { return evaluate(value, index, false); }
Expr Evaluator::vector(Value value, const Index& index) { return evaluate(value, index, true); }

Expr Evaluator::evaluate(Value value, const Index& index, bool as_vector) {
  for (const Known& known : known_) {
    if (known.value == value && known.expr.type().is_vector() == as_vector && known.index == index)
      return known.expr;
  }
  // With one lane a vector is a float, and only the vector functions are branch-free.
  const bool uniform = as_vector && !varies(index) && (lane_symbol_ || value.node->inputs.empty());
  Expr expr = code_.let("v", uniform ? splat(scalar(value, index)) : compute(value, index, as_vector));
  known_.push_back({value, index, expr});
  return expr;
}

Expr Evaluator::compute(Value value, const Index& index, bool as_vector) {
  const ir::Node& node = *value.node;
  if (const Tensor* constant = scalar_constant(value))
    return as_vector ? splat(literal(*constant, 0)) : literal(*constant, 0);
  if (kernel_.is_in_memory(value)) return load(value, index, as_vector);
  if (&node == kernel_.call().anchor) {
    if (as_vector == anchor_value_.type().is_vector()) return anchor_value_;
    return kir::call({DType::F32}, "mlpk_vlane", {anchor_value_, lane_});
  }
  if (plan::is_view(node)) return evaluate(node.inputs[0], before_view(node, index), as_vector);
  if (node.is<ir::Pad>()) return pad(node, index, as_vector);
  if (node.is<ir::Gather>()) return gather(node, index, as_vector);
  if (as_vector && (node.inputs.empty() || !computes_on_vectors(node))) return by_lanes(value, index);
  if (node.is<ir::Iota>()) return index[0];
  if (node.is<ir::Sizes>()) return sizes(node, index);
  if (node.is<ir::Elementwise>()) return elementwise(node, index, as_vector);

  const Expr input = evaluate(node.inputs[0], index, as_vector);
  if (as_vector)
    return operate(Fn::Select, {input, splat(kir::number(DType::F32, 1)), splat(kir::number(DType::F32, 0))});
  if (const auto* cast = node.as<ir::Cast>()) return convert(input, value.dtype(), cast->saturate);
  MLPK_ASSERT(node.is<ir::Bitcast>());
  return reinterpret(input, value.dtype());
}

Expr Evaluator::load(Value value, const Index& index, bool as_vector) {
  const Strided memory = kernel_.memory(value);
  const Dim position = memory.offset(index);
  if (!varies(position) || !as_vector) {
    Expr element = memory.pointer[position];
    // A caller's bool may be any byte.
    if (value.dtype() == DType::Bool) element = negation(negation(element));
    return as_vector ? splat(element) : element;
  }
  if (value.dtype() != DType::F32 || varies(position - lanes_.first)) return by_lanes(value, index);
  return load_vector(offset(memory.pointer, position), lanes_.count, kernel_.width());
}

Expr Evaluator::elementwise(const ir::Node& node, const Index& index, bool as_vector) {
  const Fn fn = node.as<ir::Elementwise>()->fn;
  std::vector<Expr> operands;
  for (const Value input : node.inputs)
    operands.push_back(evaluate(input, stretched(index, input), as_vector));
  if (as_vector && (fn == Fn::Min || fn == Fn::Max) &&
      (is_number(node.inputs[0]) || is_number(node.inputs[1]))) {
    if (is_number(node.inputs[0])) std::swap(operands[0], operands[1]);
    return kir::call(kir::kVector, fn == Fn::Min ? "mlpk_vat_most" : "mlpk_vat_least", operands);
  }
  return operate(fn, operands);
}

Expr Evaluator::guarded(const Expr& condition, const Expr& otherwise, const std::function<Expr()>& value) {
  if (is_literal(condition, true)) return value();
  Expr result = code_.variable("v", otherwise);
  const size_t outer = known_.size();
  code_.when(condition, [&] { code_.assign(result, value()); });
  known_.resize(outer);
  return result;
}

Expr Evaluator::pad(const ir::Node& node, const Index& index, bool as_vector) {
  const Value input = node.inputs[0];
  const std::vector<Dim>& before = node.as<ir::Pad>()->before;
  Index inner = index;
  Expr inside = kir::boolean(true);
  for (int axis = 0; axis < input.rank(); ++axis) {
    inner[axis] = index[axis] - before[axis];
    if (known_le(before[axis], 0) && known_le(node.types[0].shape[axis] - before[axis], input.dim(axis)))
      continue;
    if (as_vector && varies(inner[axis])) return by_lanes(node.result(), index);
    inside = both(inside, kir::within(inner[axis], input.dim(axis)));
  }
  return guarded(inside, evaluate(node.inputs[1], {}, as_vector),
                 [&] { return evaluate(input, inner, as_vector); });
}

Expr Evaluator::gather(const ir::Node& node, const Index& index, bool as_vector) {
  const Value data = node.inputs[0];
  const auto indices = std::span(node.inputs).subspan(1);
  if (as_vector &&
      std::ranges::any_of(indices, [&](Value operand) { return varies(stretched(index, operand)); })) {
    return by_lanes(node.result(), index);
  }
  const ir::Axes& follows = node.as<ir::Gather>()->follows;
  Index inner(follows.size());
  Expr exists = kir::boolean(true);
  auto next = indices.begin();
  for (int axis = 0; axis < data.rank(); ++axis) {
    if (follows[axis] != ir::kIndexed) {
      inner[axis] = index[follows[axis]];
      continue;
    }
    inner[axis] = kernel_.checked_index(scalar(*next, stretched(index, *next)), data.dim(axis));
    exists = both(exists, less(Expr(Dim(0)), data.dim(axis)));
    ++next;
  }
  const Expr zero = kir::integer(data.dtype(), 0);
  return guarded(exists, as_vector ? splat(zero) : zero, [&] { return evaluate(data, inner, as_vector); });
}

Expr Evaluator::sizes(const ir::Node& node, const Index& index) {
  const std::vector<Dim>& values = node.as<ir::Sizes>()->values;
  if (values.size() == 1) return values[0];
  const Expr table = code_.array("sizes", DType::I64, std::ssize(values));
  for (int64_t i = 0; i < std::ssize(values); ++i) code_.assign(table[Dim(i)], values[i]);
  return table[flatten(index, node.types[0].shape)];
}

void Evaluator::each_lane(const Index& index, const std::function<void(const Index&)>& body) {
  kernel_.note_irregular();
  const size_t outer = known_.size();
  code_.loop("lane", lanes_.count, [&](const Dim& lane) {
    const Dim position = code_.index("at", lanes_.first + lane, 0, lanes_.first.upper());
    Index moved = index;
    for (Dim& item : moved) {
      item = item.substitute(
          [&](const ir::Symbol& symbol) { return symbol == lane_symbol_ ? position : Dim(symbol); });
    }
    lane_ = lane;
    body(moved);
    lane_ = 0;
  });
  known_.resize(outer);
}

Expr Evaluator::by_lanes(Value value, const Index& index) {
  if (!lane_symbol_) return splat(scalar(value, index));
  const Expr lanes = code_.array("lanes", DType::F32, kernel_.width(), true);
  each_lane(index,
            [&](const Index& at) { code_.assign(lanes[lane_], convert(scalar(value, at), DType::F32)); });
  const Expr floats = load_vector(lanes, kernel_.width(), kernel_.width());
  return value.dtype() == DType::F32 ? floats : operate(Fn::Lt, {splat(kir::number(DType::F32, 0)), floats});
}

void Evaluator::store(const Index& index, const Expr& anchor_value) {
  const plan::Call& call = kernel_.call();
  const Value root = call.results[0];
  Index at = index;
  if (call.anchor != nullptr) {
    anchor_value_ = code_.let("result", anchor_value);
    if (root.shape() != call.anchor->types[0].shape)
      at = before_reshape(index, root.shape(), call.anchor->types[0].shape);
  }
  const Strided result = kernel_.result();
  if (!has_lanes_) {
    code_.assign(result.at(at), scalar(root, at));
    return;
  }
  if (root.dtype() != DType::F32) {
    each_lane(at, [&](const Index& one) { code_.assign(result.at(one), scalar(root, one)); });
    return;
  }
  const Expr value = vector(root, at);
  const Dim position = result.offset(at);
  if (varies(position - lanes_.first)) {
    each_lane(at, [&](const Index& one) {
      code_.assign(result.at(one), kir::call({DType::F32}, "mlpk_vlane", {value, lane_}));
    });
    return;
  }
  code_.run(store_vector(offset(result.pointer, position), value, lanes_.count, kernel_.width()));
}

}  // namespace mlpk::kernels
