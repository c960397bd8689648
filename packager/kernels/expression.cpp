#include "packager/kernels/expression.h"

#include <algorithm>
#include <cmath>

#include "formats/base/error.h"
#include "packager/ir/reshape.h"
#include "packager/kernels/arithmetic.h"
#include "packager/kernels/panels.h"

namespace mlpk::kernels {
namespace {

using ir::Fn;
using ir::Value;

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

// What the prelude's loads and stores of a type end in. A 16-bit float is moved as its bits.
std::string memory_suffix(DType dtype) {
  if (dtype == DType::F32) return "";
  return fmt::format("_{}{}", is_signed(dtype) ? 'i' : 'u', 8 * byte_size(dtype));
}

}  // namespace

Index before_reshape(const Index& index, const ir::Shape& from, const ir::Shape& to) {
  Index result(from.size(), 0);
  for (const ir::AxisGroup& group : ir::match_axes(from, to)) {
    const Dim position = flatten(ir::permuted(index, group.to), ir::permuted(to, group.to));
    const Index part = unflatten(position, ir::permuted(from, group.from));
    for (size_t i = 0; i < part.size(); ++i) result[group.from[i]] = part[i];
  }
  return result;
}

void prefetch_element(Kernel& kernel, ir::Value value, const Index& index) {
  if (kernel.is_in_memory(value)) {
    const Strided all = kernel.memory(value);
    const Dim bytes = all.offset(index) * (info(value.dtype()).bits / 8);
    kernel.code().run("mlpk_prefetch", {all.pointer, bytes});
  } else if (is_view(*value.node)) {
    prefetch_element(kernel, value.input(0), before_view(*value.node, index));
  }
}

Index stretched(Index index, Value operand) {
  for (int axis = 0; axis < std::ssize(index); ++axis) {
    if (operand.dim(axis) == 1) index[axis] = 0;
  }
  return index;
}

Expr load_vector(const Expr& address, const Dim& count, int width) {
  const DType dtype = address.dtype() == DType::Bool ? DType::U8 : address.dtype();
  const kir::Type type{dtype, kir::Type::Form::Vector};
  const Expr value = count == width
                         ? kir::call(type, "mlpk_vload" + memory_suffix(dtype), {address})
                         : kir::call(type, "mlpk_vload_first" + memory_suffix(dtype), {address, count});
  return convert(value, address.dtype());
}

Expr store_vector(const Expr& address, const Expr& value, const Dim& count, int width) {
  const std::string suffix = memory_suffix(address.dtype());
  if (count == width) return kir::call(kir::kVoid, "mlpk_vstore" + suffix, {address, value});
  return kir::call(kir::kVoid, "mlpk_vstore_first" + suffix, {address, value, count});
}

Evaluator::Evaluator(Kernel& kernel, std::optional<Lanes> lanes)
    : kernel_(kernel),
      code_(kernel.code()),
      lanes_(lanes.value_or(Lanes{0, 1})),
      has_lanes_(lanes.has_value()) {
  if (lanes_.count != 1) lane_symbol_ = lanes_.first.as_symbol();
}

bool Evaluator::computes_on_vectors(const ir::Node& node) const {
  if (node.is<ir::Iota>()) return true;
  if (node.inputs.empty() ||
      !std::ranges::all_of(node.inputs, [&](Value x) { return kernel_.has_vectors(x.dtype()); }))
    return false;
  const DType operand = node.inputs.back().dtype();
  if (const auto* op = node.as<ir::Elementwise>()) return has_vector_form(op->fn, operand);
  if (const auto* op = node.as<ir::Cast>())
    return converts_vectors(operand, node.types[0].dtype, op->saturate);
  return !node.is<ir::Bitcast>() || (is_bytes(operand) && is_bytes(node.types[0].dtype));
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
  if (kernel_.call().tables.contains(value))
    return as_vector ? by_lanes(value, index) : table_element(kernel_, value, index[0], index[1]);
  if (kernel_.is_in_memory(value)) return load(value, index, as_vector);
  if (&node == kernel_.call().anchor) {
    if (as_vector == anchor_value_.type().is_vector()) return anchor_value_;
    return lane_of(anchor_value_, lane_);
  }
  if (is_view(node)) return evaluate(node.inputs[0], before_view(node, index), as_vector);
  if (node.is<ir::Pad>()) return pad(node, index, as_vector);
  if (node.is<ir::Gather>()) return gather(node, index, as_vector);
  if (as_vector && !computes_on_vectors(node)) return by_lanes(value, index);
  if (node.is<ir::Iota>()) {
    if (!as_vector) return index[0];
    if (varies(index[0] - lanes_.first)) return by_lanes(value, index);
    return kir::call({DType::I64, kir::Type::Form::Vector}, "mlpk_vcount_from", {index[0]});
  }
  if (node.is<ir::Sizes>()) return sizes(node, index);
  if (node.is<ir::Elementwise>()) return elementwise(node, index, as_vector);

  return conversion(node, index, as_vector);
}

Expr Evaluator::conversion(const ir::Node& node, const Index& index, bool as_vector) {
  const DType dtype = node.types[0].dtype;
  const kir::Type type{dtype, as_vector ? kir::Type::Form::Vector : kir::Type::Form::Scalar};
  const Expr x = evaluate(node.inputs[0], index, as_vector);
  if (const auto* op = node.as<ir::Cast>()) return convert(x, dtype, op->saturate);
  if (const auto* op = node.as<ir::Quantize>()) {
    const Expr scale = kir::number(DType::F32, op->affine.scale);
    const Expr steps = op->affine.scale == 1 ? x : x / (as_vector ? splat(scale) : scale);
    const Expr stored =
        kir::call(type, as_vector ? "mlpk_vquantize" : "mlpk_quantize",
                  {steps, word(op->affine.zero), word(min_value(dtype)), word(min_value(dtype) + 255)});
    return as_vector ? stored : kir::cast(dtype, stored);
  }
  if (const auto* op = node.as<ir::Dequantize>()) {
    const auto parameter = [&](Value operand) {
      if (const Tensor* constant = scalar_constant(operand)) {
        const Expr number = kir::number(DType::F32, constant->as_double(0));
        return as_vector ? splat(number) : number;
      }
      Index block = index;
      for (size_t axis = 0; axis < block.size(); ++axis)
        block[axis] = floor_div(block[axis], op->blocks[axis]);
      return convert(evaluate(operand, stretched(block, operand), as_vector), dtype);
    };
    const Expr steps =
        node.inputs.size() > 2 ? convert(x, dtype) - parameter(node.inputs[2]) : convert(x, dtype);
    return steps * parameter(node.inputs[1]);
  }
  if (node.is<ir::Lookup>()) {
    const Expr table = kernel_.memory(node.inputs[1]).pointer;
    if (!as_vector) return table[kir::cast(DType::U8, x)];
    const Expr entry = kir::call(kir::kWords, "mlpk_vlookup", {table, x});
    return convert(kir::call({DType::I8, kir::Type::Form::Vector}, "mlpk_vfield", {entry, word(24), word(8)}),
                   dtype);
  }
  MLPK_ASSERT(node.is<ir::Bitcast>());
  return as_vector ? convert(x, dtype) : reinterpret(x, dtype);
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
  if (value.dtype() == DType::F32 && lanes_.count == kernel_.width() && !varies(position - lanes_.first * 2))
    return kir::call(kir::kVector, "mlpk_vload_even", {offset(memory.pointer, position)});
  if ((value.dtype() == DType::Bool && kernel_.is_small()) || varies(position - lanes_.first))
    return by_lanes(value, index);
  return load_vector(offset(memory.pointer, position), lanes_.count, kernel_.width());
}

Expr Evaluator::elementwise(const ir::Node& node, const Index& index, bool as_vector) {
  const Fn fn = node.as<ir::Elementwise>()->fn;
  std::vector<Expr> operands;
  for (const Value input : node.inputs)
    operands.push_back(evaluate(input, stretched(index, input), as_vector));
  if (as_vector && node.types[0].dtype == DType::F32 && (fn == Fn::Min || fn == Fn::Max) &&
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
  Expr all_lanes = inside;
  for (int axis = 0; axis < input.rank(); ++axis) {
    inner[axis] = index[axis] - before[axis];
    if (known_le(before[axis], 0) && known_le(node.types[0].shape[axis] - before[axis], input.dim(axis)))
      continue;
    if (!as_vector || !varies(inner[axis])) {
      inside = both(inside, kir::within(inner[axis], input.dim(axis)));
      continue;
    }
    constexpr int64_t kFewestVectors = 4;
    if (varies(inner[axis] - lanes_.first) || input.dim(axis).upper() < kFewestVectors * kernel_.width())
      return by_lanes(node.result(), index);
    all_lanes = both(all_lanes, both(less_equal(Expr(Dim(0)), inner[axis]),
                                     less_equal(Expr(inner[axis] + lanes_.count), input.dim(axis))));
  }
  const Expr value = guarded(both(inside, all_lanes), evaluate(node.inputs[1], {}, as_vector),
                             [&] { return evaluate(input, inner, as_vector); });
  if (is_literal(all_lanes, true)) return value;
  // Only the vectors at the ends of a long axis go lane by lane, which is too few to count.
  const int irregular = kernel_.irregular();
  Expr whole = guarded(negation(all_lanes), value, [&] { return by_lanes(node.result(), index); });
  kernel_.note_irregular(irregular - kernel_.irregular());
  return whole;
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
  const DType dtype = value.dtype() == DType::Bool ? DType::F32 : value.dtype();
  const Expr lanes = code_.array("lanes", dtype, kernel_.width(), true);
  each_lane(index, [&](const Index& at) { code_.assign(lanes[lane_], convert(scalar(value, at), dtype)); });
  return convert(load_vector(lanes, kernel_.width(), kernel_.width()), value.dtype());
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
  if (root.dtype() == DType::Bool || !kernel_.has_vectors(root.dtype())) {
    each_lane(at, [&](const Index& one) { code_.assign(result.at(one), scalar(root, one)); });
    return;
  }
  const Expr value = vector(root, at);
  const Dim position = result.offset(at);
  if (varies(position - lanes_.first)) {
    each_lane(at, [&](const Index& one) { code_.assign(result.at(one), lane_of(value, lane_)); });
    return;
  }
  code_.run(store_vector(offset(result.pointer, position), value, lanes_.count, kernel_.width()));
}

}  // namespace mlpk::kernels
