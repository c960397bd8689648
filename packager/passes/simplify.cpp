// Replaces operations with cheaper ones that give the same results, or round no worse.
#include <algorithm>
#include <cmath>
#include <utility>

#include "packager/ops/movement.h"
#include "packager/ops/quantized_layers.h"
#include "packager/passes/passes.h"
#include "packager/passes/rewrite.h"

namespace mlpk::passes {
namespace {

Value power(Builder& b, Value x, double exponent) {
  if (exponent == 1) return x;
  if (exponent == 2) return b.mul(x, x);
  if (exponent == 3) return b.mul(b.mul(x, x), x);
  if (exponent == 4) return power(b, b.mul(x, x), 2);
  if (!is_float(x.dtype())) return {};
  if (exponent == -1) return b.div(1, x);
  if (std::fabs(exponent) != 0.5) return {};
  // pow differs from sqrt at -0 and at minus infinity.
  const Value root = b.select(b.eq(x, -HUGE_VAL), HUGE_VAL, b.unary(Fn::Abs, b.unary(Fn::Sqrt, x)));
  return exponent > 0 ? root : b.div(1, root);
}

// x / c as x * (1 / c), where that is exact or `smooth` says that a last bit cannot matter.
Value without_division(Builder& b, Value x, Value divisor, bool smooth) {
  const std::optional<double> c = uniform_constant(divisor);
  if (!c || x.dtype() != DType::F32 || !std::isnormal(static_cast<float>(*c)) ||
      !std::isnormal(static_cast<float>(1 / *c)))
    return {};
  int exponent = 0;
  return smooth || std::fabs(std::frexp(*c, &exponent)) == 0.5 ? b.mul(x, 1 / *c) : Value();
}

Value elementwise(Builder& b, Fn fn, const Values& inputs) {
  if (inputs.size() == 2) {
    const std::optional<double> right = uniform_constant(inputs[1]);
    if (fn == Fn::Pow && right) return power(b, inputs[0], *right);
    if ((fn == Fn::Mul || fn == Fn::Div) && right == 1.0) return inputs[0];
    if (fn == Fn::Mul && uniform_constant(inputs[0]) == 1.0) return inputs[1];
    if (fn == Fn::Div) return without_division(b, inputs[0], inputs[1], false);
  }
  if (fn == Fn::Erf && is(inputs[0], Fn::Div)) {
    if (const Value scaled = without_division(b, inputs[0].input(0), inputs[0].input(1), true))
      return b.unary(fn, scaled);
  }
  return {};
}

// Elementwise operations broadcast by themselves, and so run on the smaller operands.
Value elementwise(Builder& b, const ir::Node& node, Values inputs) {
  const Fn fn = node.as<ir::Elementwise>()->fn;
  for (Value& input : inputs) {
    if (input.is<ir::Broadcast>()) input = input.input(0);
  }
  Value result = elementwise(b, fn, inputs);
  if (!result) result = b.apply(fn, {inputs.begin(), inputs.end()});
  return b.broadcast(result, node.types[0].shape);
}

// A transpose that moves only axes of size 1 leaves the elements in order.
Value transpose(Builder& b, const ir::Node& node, Value x) {
  ir::Axes moved = node.as<ir::Transpose>()->permutation;
  std::erase_if(moved, [&](int axis) { return x.dim(axis) == 1; });
  return std::ranges::is_sorted(moved) ? b.reshape(x, node.types[0].shape) : Value();
}

// Taking one constant position of an axis is a slice, which is a view.
Value gather(Builder& b, const ir::Node& node, const Values& inputs) {
  const Value data = inputs[0];
  const ir::Shape& shape = node.types[0].shape;
  const ir::Axes& follows = node.as<ir::Gather>()->follows;
  std::vector<ir::Dim> starts(follows.size(), 0);
  ir::Shape sizes(follows.size(), 1);
  auto index = inputs.begin() + 1;
  int previous = -1;
  for (size_t axis = 0; axis < follows.size(); ++axis) {
    if (follows[axis] != ir::kIndexed) {
      if (follows[axis] <= std::exchange(previous, follows[axis])) return {};
      sizes[axis] = shape[follows[axis]];
      continue;
    }
    const std::optional<double> position = uniform_constant(*index++);
    const ir::Dim& extent = data.shape()[axis];
    if (!position || std::fabs(*position + 0.5) > static_cast<double>(extent.lower())) return {};
    starts[axis] = (*position < 0 ? extent : 0) + static_cast<int64_t>(*position);
  }
  if (ir::product(sizes) != node.types[0].size() || node.types[0].size() == 0) return {};
  return b.reshape(b.slice(data, starts, ir::Ints(follows.size(), 1), sizes), shape);
}

// A convolution skips what lies outside its input, which is as good as zeros there.
Value absorb_padding(Builder& b, const ir::Node& node, const Values& inputs) {
  const auto* pad = inputs[0].as<ir::Pad>();
  const auto* layer = node.as<ir::QuantizedConv>();
  if (pad == nullptr || uniform_constant(inputs[0].input(1)) != (layer != nullptr ? layer->filter->zero : 0))
    return {};
  const Value x = inputs[0].input(0);
  ir::Window window = layer != nullptr ? layer->filter->window : node.as<ir::Conv>()->window;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const ir::Dim& before = pad->before[axis];
    const ir::Dim after = inputs[0].dim(axis) - x.dim(axis) - before;
    const bool spatial = axis > 0 && axis < x.rank() - 1;
    if (spatial ? before.lower() < 0 || after.lower() < 0 : before != 0 || after != 0) return {};
    if (spatial) window.before[axis - 1] = window.before[axis - 1] + before;
  }
  if (layer == nullptr)
    return b.one(ir::Conv{window, node.as<ir::Conv>()->groups}, {x, inputs[1]}, node.types[0]);
  ir::QuantizedFilter filter = *layer->filter;
  filter.window = window;
  return ops::quantized_conv(b, x, filter, filter.groups, {node.types[0].shape[1], node.types[0].shape[2]});
}

// Groups with few filters leave vectors mostly empty. They are a sum of depthwise convolutions, one for each
// channel of a group, on that channel repeated.
Value repeat_channels(Builder& b, const ir::Node& node, const Values& inputs) {
  constexpr int64_t kMostRepeats = 8;  // beyond this a group fills enough of a vector by itself
  constexpr int64_t kFew = 4;
  ir::Conv op = *node.as<ir::Conv>();
  const int64_t filters = inputs[1].dim(-1).constant_term();
  const int64_t channels = inputs[1].dim(-2).constant_term();
  const int64_t groups = std::exchange(op.groups, filters);
  const bool pays = channels == 1 ? filters > groups && filters <= kMostRepeats * groups
                                  : channels > 1 && channels <= kFew && filters <= kFew * groups &&
                                        filters >= kFew * kFew && inputs[1].is<ir::Constant>() &&
                                        inputs[1].dtype() == DType::F32;
  if (groups == 1 || !pays) return {};
  Value sum;
  for (int64_t channel = 0; channel < channels; ++channel) {
    const Value repeated = ops::repeat_elements(b, b.slice(inputs[0], -1, channel, groups, channels),
                                                inputs[0].rank() - 1, filters / groups);
    const Value term = b.one(op, {repeated, b.slice(inputs[1], -2, channel, 1)}, node.types[0]);
    sum = sum ? b.add(sum, term) : term;
  }
  return sum;
}

// Squeeze and excitation: a factor for each channel can go to the weights, where they are far fewer than the
// map's elements. One from a sigmoid cannot make them overflow.
Value gate_weights(Builder& b, const ir::Node& node, const Values& inputs) {
  constexpr int64_t kLeastSaving = 8;
  const Value weights = inputs[1];
  const bool pointwise =
      weights.type().size() == inputs[0].dim(-1) * weights.dim(-1) && node.as<ir::Conv>()->groups == 1;
  if (!is(inputs[0], Fn::Mul) || !pointwise || weights.dtype() != DType::F32 ||
      weights.type().size().upper() > inputs[0].type().size().lower() / kLeastSaving)
    return {};
  for (const int side : {0, 1}) {
    const Value x = inputs[0].input(side);
    const Value gate = inputs[0].input(1 - side);
    if (!is(gate, Fn::Sigmoid) || x.shape() != inputs[0].shape() || gate.type().size() != x.dim(-1) ||
        gate.dim(-1) != x.dim(-1))
      continue;
    return b.clone(node, {x, b.mul(weights, b.reshape(gate, {x.dim(-1), 1}))});
  }
  return {};
}

// Two reductions, which take a vector at a time: the extreme, and then the first or last place that has it.
Value arg_reduce(Builder& b, const ir::ArgReduce& op, Value x) {
  constexpr int64_t kFewest = 1024;
  constexpr int64_t kExactFloats = 1 << 24;
  const ir::Dim& extent = x.dim(op.axis);
  if (x.dtype() != DType::F32 || x.type().size().upper() < kFewest || extent.lower() < 1 ||
      extent.upper() > kExactFloats)
    return {};
  const Value extreme = b.reduce(op.largest ? ir::Reduction::Max : ir::Reduction::Min, x, {op.axis});
  const Value has_it = b.either(b.eq(x, extreme), b.unary(Fn::Not, b.eq(x, x)));
  const Value places = b.cast(b.cast(b.iota(extent, op.axis, x.rank()), DType::I32), DType::F32);
  return b.cast(b.reduce(op.last ? ir::Reduction::Max : ir::Reduction::Min,
                         b.select(has_it, places, op.last ? -1 : HUGE_VAL), {op.axis}),
                DType::I64);
}

// Two matrices of bytes are multiplied in pairs, which gives floats. Those are exact over a short depth.
Value byte_product(Builder& b, const Values& inputs) {
  constexpr int64_t kExactDepth = 256;
  constexpr int64_t kMostParts = 8;
  const ir::Dim& depth = inputs[0].dim(-1);
  if (!is_bytes(inputs[0].dtype()) || !is_bytes(inputs[1].dtype()) ||
      behind_views(inputs[1]).is<ir::Constant>() || depth.lower() < 1 ||
      depth.upper() > kExactDepth * (depth.is_constant() ? kMostParts : 1))
    return {};
  Value sum;
  for (int64_t first = 0; first < depth.upper(); first += kExactDepth) {
    const auto part = [&](Value x, int axis) {
      return b.dequantize(b.slice(x, axis, first, min(depth - first, kExactDepth)), b.scalar(DType::F32, 1),
                          {});
    };
    const Value left = part(inputs[0], -1);
    const Value term = b.cast(b.matmul(left, part(inputs[1], -2)), DType::I32);
    sum = sum ? b.add(sum, term) : term;
  }
  return sum;
}

// These pay only on a processor with vectors.
Value for_vectors(Builder& b, const ir::Node& node, const Values& inputs) {
  if (const auto* op = node.as<ir::ArgReduce>()) return arg_reduce(b, *op, inputs[0]);
  if (node.is<ir::MatMul>()) return byte_product(b, inputs);
  return node.is<ir::Conv>() && inputs[1].dim(-2) != 1 ? repeat_channels(b, node, inputs) : Value();
}

Value simplify_node(Builder& b, const ir::Node& node, const Values& inputs) {
  if (node.is<ir::Elementwise>()) return elementwise(b, node, inputs);
  if (node.is<ir::Reshape>()) return b.reshape(inputs[0], node.types[0].shape);
  if (node.is<ir::Transpose>()) return transpose(b, node, inputs[0]);
  if (node.is<ir::Gather>()) return gather(b, node, inputs);
  if (node.is<ir::QuantizedConv>()) return absorb_padding(b, node, inputs);
  if (node.is<ir::Conv>()) {
    if (const Value depthwise = inputs[1].dim(-2) == 1 ? repeat_channels(b, node, inputs) : Value())
      return depthwise;
    for (const auto rule : {absorb_padding, gate_weights}) {
      if (const Value simpler = rule(b, node, inputs)) return simpler;
    }
  }
  if (node.is<ir::Cast>() && inputs[0].is<ir::Broadcast>()) {
    const Value small = inputs[0].input(0);
    return b.broadcast(b.one(node.op, {small}, {node.types[0].dtype, small.shape()}), node.types[0].shape);
  }
  return {};
}

}  // namespace

ir::Graph simplify(const ir::Graph& graph, const Options& options) {
  return rewrite(graph, [&](Builder& b, const ir::Node& node, const Values& inputs) {
    const Value faster =
        options.small_processor || options.optimize_size ? Value() : for_vectors(b, node, inputs);
    return faster ? faster : simplify_node(b, node, inputs);
  });
}

}  // namespace mlpk::passes
