#include "packager/ir/verifier.h"

#include <algorithm>
#include <set>

#include "formats/base/error.h"

namespace mlpk::ir {
namespace {

// Whether the first `axes` axes of `value` broadcast to those of `shape`.
bool stretches(Value value, const Shape& shape, size_t axes) {
  if (value.shape().size() != shape.size()) return false;
  for (size_t axis = 0; axis < axes; ++axis) {
    if (value.shape()[axis] != 1 && value.shape()[axis] != shape[axis]) return false;
  }
  return true;
}

bool all_stretch(std::span<const Value> values, const Shape& shape) {
  return std::ranges::all_of(values, [&](Value value) { return stretches(value, shape, shape.size()); });
}

bool has_types(std::span<const Value> values, std::span<const Type> types) {
  return std::ranges::equal(values, types, {}, &Value::type);
}

bool valid_elementwise(const Node& node, Fn fn) {
  const Type& type = node.types[0];
  if (std::ssize(node.inputs) != arity(fn) || !all_stretch(node.inputs, type.shape)) return false;
  const DType operand = node.inputs.back().dtype();
  if (fn == Fn::Select)
    return node.inputs[0].dtype() == DType::Bool && node.inputs[1].dtype() == operand &&
           type.dtype == operand;
  const bool compares = fn == Fn::Eq || fn == Fn::Lt || fn == Fn::Le;
  return !is_storage_only(operand) && node.inputs[0].dtype() == operand &&
         type.dtype == (compares ? DType::Bool : operand);
}

bool valid_concat(const Node& node, int axis) {
  Shape shape = node.types[0].shape;
  Dim total = 0;
  for (const Value part : node.inputs) {
    shape[axis] = part.dim(axis);
    total = total + shape[axis];
    if (part.type() != Type{node.types[0].dtype, shape}) return false;
  }
  return total == node.types[0].shape[axis];
}

bool valid_dequantize(const Node& node, const Ints& blocks) {
  Shape counts = node.types[0].shape;
  if (node.inputs[0].shape() != counts || blocks.size() != counts.size()) return false;
  for (size_t axis = 0; axis < blocks.size(); ++axis) counts[axis] = ceil_div(counts[axis], blocks[axis]);
  return all_stretch(std::span(node.inputs).subspan(1), counts);
}

bool valid_call(const Node& node, const Call& call) {
  const Signature& callee = call.callee->signature();
  const auto at_call = [&](const Port& port) { return type_at_call(call, port.type); };
  return std::ssize(call.dims) == callee.free_symbols &&
         std::ranges::equal(node.inputs, callee.inputs, {}, &Value::type, at_call) &&
         std::ranges::equal(node.types, callee.outputs, {}, {}, at_call);
}

bool follows_rules(const Node& node) {
  const std::span<const Value> inputs = node.inputs;
  if (const auto* op = node.as<Call>()) return valid_call(node, *op);
  if (node.is<If>()) {
    return node.regions.size() == 2 && has_types(node.regions[0].results, node.types) &&
           has_types(node.regions[1].results, node.types);
  }
  if (node.is<Loop>()) {
    const size_t carried = inputs.size() - 2;
    const auto types = std::span(node.types).subspan(1, carried);
    const Region& body = node.regions.at(0);
    return body.results.size() == node.types.size() && has_types(inputs.subspan(2), types) &&
           has_types(std::span(body.parameters).subspan(1), types) &&
           has_types(std::span(body.results).subspan(1, carried), types);
  }
  if (has_effect(node)) return node.types.empty();
  if (node.types.empty()) return false;

  const Type& type = node.types[0];
  if (const auto* op = node.as<Constant>())
    return type == Type{op->value.dtype(), to_shape(op->value.shape())};
  if (const auto* op = node.as<Sizes>()) return type.size() == std::ssize(op->values);
  if (inputs.empty()) return node.is<Iota>() && type.rank() == 1;

  const Value x = inputs[0];
  if (const auto* op = node.as<Elementwise>()) return valid_elementwise(node, op->fn);
  if (const auto* op = node.as<Transpose>())
    return type == Type{x.dtype(), permuted(x.shape(), op->permutation)};
  if (const auto* op = node.as<Concat>()) return valid_concat(node, op->axis);
  if (node.is<Cast, Bitcast, Quantize, Lookup>()) return x.shape() == type.shape;
  if (const auto* op = node.as<Dequantize>()) return valid_dequantize(node, op->blocks);
  if (node.is<Reshape>()) return x.dtype() == type.dtype;
  if (node.is<Broadcast>()) return x.dtype() == type.dtype && all_stretch(inputs, type.shape);
  if (node.is<Gather>()) return x.dtype() == type.dtype && all_stretch(inputs.subspan(1), type.shape);
  if (node.is<Scatter>()) return x.type() == type && all_stretch(inputs.subspan(2), inputs[1].shape());
  if (node.is<MatMul>()) {
    return stretches(x, type.shape, type.rank() - 1) && stretches(inputs[1], type.shape, type.rank() - 2) &&
           x.dim(-1) == inputs[1].dim(-2);
  }
  if (node.is<QuantizedAdd>()) return x.type() == type && inputs[1].type() == type;
  if (node.is<Scan, Softmax, Normalize>()) return x.type() == type;
  return node.is<Suppress>() || x.rank() == type.rank();
}

class Verifier {
 public:
  explicit Verifier(const Graph& graph)
      : visible_(graph.storage.size()), bound_(graph.signature.symbols.size()) {
    std::fill_n(bound_.begin(), graph.signature.free_symbols, true);
  }

  void check(const Region& region) {
    for (const Value parameter : region.parameters) visible_.at(parameter.node->id) = true;
    for (const Node* node : region.nodes) check(*node);
    for (const Value result : region.results) {
      if (!visible_.at(result.node->id)) bug("%{} is returned outside its region", result.node->id);
    }
    for (const Value parameter : region.parameters) visible_[parameter.node->id] = false;
    for (const Node* node : region.nodes) {
      visible_[node->id] = false;
      if (const auto* bind = node->as<Bind>()) bound_[bind->symbol.id] = false;
      if (const auto* call = node->as<Call>()) set_bound(*call, false);
    }
  }

 private:
  void set_bound(const Call& call, bool is_bound) {
    for (const auto& [id, symbol] : call.binds) bound_.at(symbol.id) = is_bound;
  }

  void check(const Node& node) {
    const auto reject = [&](std::string_view what) {
      bug("%{} ({} from \"{}\") {}", node.id, name(node.op), node.origin, what);
    };
    for (const Value input : node.inputs) {
      if (!visible_.at(input.node->id)) reject("uses a value outside its scope");
    }
    for (const Region& region : node.regions) check(region);
    if (const auto* call = node.as<Call>()) {
      const Convention convention = call->callee->convention;
      if (convention == Convention::Typed || convention == Convention::Part)
        reject(fmt::format("calls the {} function {}", name(convention), full_name(*call->callee)));
      set_bound(*call, true);
    }
    for (const Type& type : node.types) {
      for (const Dim& dim : type.shape) {
        for (const Symbol& symbol : dim.symbols()) {
          if (!bound_.at(symbol.id)) reject("uses a symbol outside its scope");
        }
      }
    }
    if (!follows_rules(node)) reject("has operands or results of the wrong types");
    if (const auto* bind = node.as<Bind>()) bound_.at(bind->symbol.id) = true;
    visible_.at(node.id) = true;
  }

  std::vector<bool> visible_;  // by node
  std::vector<bool> bound_;    // by symbol
};

}  // namespace

void verify(const Graph& graph) {
  Verifier(graph).check(graph.body);
  if (!std::ranges::equal(graph.body.parameters, graph.signature.inputs, {}, &Value::type, &Port::type) ||
      !std::ranges::equal(graph.body.results, graph.signature.outputs, {}, &Value::type, &Port::type)) {
    bug("a graph does not match its signature");
  }
}

void verify(const Module& module) {
  std::set<const Function*> earlier;
  for (const FunctionPtr& function : module.functions) {
    if (function->has_body()) verify(*function->graph);
    for (const Node* node : calls_in(*function)) {
      const Function& callee = *node->as<Call>()->callee;
      if (!earlier.contains(&callee))
        bug("{} calls {}, which does not come before it in the module", function->name, full_name(callee));
    }
    if (!earlier.insert(function.get()).second) bug("{} is in the module twice", full_name(*function));
  }
}

}  // namespace mlpk::ir
