#include "packager/passes/rearrange.h"

#include <algorithm>
#include <functional>

#include "packager/ir/operands.h"
#include "packager/ir/reshape.h"

namespace mlpk::passes {
namespace {

using ir::Shape;

// Scales are spread over more axes only while they stay this much fewer than the elements.
constexpr int64_t kFewestPerScale = 4;

ir::Ints blocks_of(Value x) {
  const auto* op = x.as<ir::Dequantize>();
  return op != nullptr ? op->blocks : ir::Ints(x.rank(), 1);
}

// The shape to which the scale and the zero point both broadcast.
Shape parameter_shape(Builder& b, Value x) {
  Shape shape(x.rank(), 1);
  for (const Value parameter : std::span(x.node->inputs).subspan(1))
    shape = b.broadcast_shapes(shape, parameter.shape());
  return shape;
}

// Widens `stored` as `x` is widened. `follow` gets each parameter that has more than one element.
Value widen_like(Builder& b, Value x, Value stored, const ir::Ints& blocks = {},
                 const std::function<Value(Value)>& follow = {}) {
  if (x.is<ir::Cast>()) return b.cast(stored, x.dtype());
  Values parameters(x.node->inputs.begin() + 1, x.node->inputs.end());
  for (Value& parameter : parameters)
    parameter = parameter.type().size() == 1 ? b.reshape(parameter, {}) : follow(parameter);
  parameters.resize(2);
  return b.dequantize(stored, parameters[0], parameters[1], blocks);
}

bool are_few(const Shape& parameters, const Shape& elements) {
  return ir::product(parameters).upper() <= ir::product(elements).upper() / kFewestPerScale;
}

}  // namespace

Value transpose_stored(Builder& b, Value x, const ir::Axes& permutation) {
  const auto follow = [&](Value value) { return b.transpose(value, permutation); };
  return widen_like(b, x, follow(x.input(0)), ir::permuted(blocks_of(x), permutation), follow);
}

Value reshape_stored(Builder& b, Value x, const Shape& shape) {
  if (x.type().size() != ir::product(shape)) return {};
  const ir::Ints old_blocks = blocks_of(x);
  Shape spread = parameter_shape(b, x);
  Shape counts(shape.size(), 1);
  ir::Ints blocks(shape.size(), 1);
  for (const auto& [from, to] : ir::match_axes(x.shape(), shape)) {
    if (ir::product(ir::permuted(spread, from)) == 1) continue;
    if (from.size() == 1 && to.size() == 1) {
      counts[to[0]] = spread[from[0]];
      blocks[to[0]] = old_blocks[from[0]];
      continue;
    }
    // Blocks stay whole if an axis is split at their ends.
    if (from.size() == 1 && floor_mod(shape[to.back()], old_blocks[from[0]]) == 0) {
      for (const int axis : to) counts[axis] = shape[axis];
      blocks[to.back()] = old_blocks[from[0]];
      counts[to.back()] = floor_div(shape[to.back()], blocks[to.back()]);
      continue;
    }
    if (element_count(ir::permuted(old_blocks, from)) > 1) return {};
    Shape whole = spread;
    for (const int axis : from) whole[axis] = x.dim(axis);
    if (are_few(whole, shape)) {
      spread = whole;
      for (const int axis : to) counts[axis] = shape[axis];
    } else if (from.size() == 2 && to.size() == 1 && spread[from[1]] == 1 && x.dim(from[1]).is_constant()) {
      counts[to[0]] = x.dim(from[0]);
      blocks[to[0]] = x.dim(from[1]).upper();
    } else {
      return {};
    }
  }
  return widen_like(b, x, b.reshape(x.input(0), shape), blocks,
                    [&](Value parameter) { return b.reshape(b.broadcast(parameter, spread), counts); });
}

Value move_stored(Builder& b, const ir::Node& node, Values inputs) {
  const Value x = inputs[0];
  const Shape& shape = node.types[0].shape;
  const Shape common = parameter_shape(b, x);
  const ir::Ints blocks = blocks_of(x);
  const auto* slice = node.as<ir::Slice>();
  const auto* pad = node.as<ir::Pad>();
  ir::Slice part{Shape(x.rank(), 0), ir::Ints(x.rank(), 1)};
  Shape counts = common;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (common[axis] == 1) continue;
    if (node.is<ir::Gather>()) return {};
    const bool is_shifted = (slice != nullptr && (slice->starts[axis] != 0 || slice->steps[axis] != 1)) ||
                            (pad != nullptr && pad->before[axis] != 0);
    if (!is_shifted && shape[axis] == x.dim(axis)) continue;
    if (slice == nullptr || blocks[axis] != 1) return {};
    part.starts[axis] = slice->starts[axis];
    part.steps[axis] = slice->steps[axis];
    counts[axis] = shape[axis];
  }
  inputs[0] = x.input(0);
  if (pad != nullptr) {
    const bool has_zero = x.node->inputs.size() > 2;
    if (uniform_constant(inputs[1]) != 0.0 ||
        (has_zero && x.input(2).type() != ir::Type{inputs[0].dtype(), Shape(x.rank(), 1)}))
      return {};
    inputs[1] = has_zero ? b.reshape(x.input(2), {}) : b.scalar(inputs[0].dtype(), 0);
  }
  const Value stored = b.one(node.op, inputs, {inputs[0].dtype(), shape});
  return widen_like(b, x, stored, node.is<ir::Gather>() ? ir::Ints() : blocks, [&](Value parameter) {
    return b.slice(b.broadcast(parameter, common), part.starts, part.steps, counts);
  });
}

Value concat_stored(Builder& b, const Values& parts, int axis) {
  const Value first = parts[0];
  const auto types_of = [](Value x) { return mapped<DType>(x.node->inputs, &Value::dtype); };
  const auto differs = [&](Value x) {
    return types_of(x) != types_of(first) || blocks_of(x) != blocks_of(first);
  };
  if (std::ranges::any_of(parts, differs) || blocks_of(first)[axis] != 1) return {};
  const Value stored = b.concat(mapped<Value>(parts, [](Value x) { return x.input(0); }), axis);
  const std::optional<ir::Affine> affine = affine_of(first);
  if (first.is<ir::Cast>() ||
      (affine && std::ranges::count(parts, affine, ir::affine_of) == std::ssize(parts)))
    return widen_like(b, first, stored);
  Shape common(first.rank(), 1);
  for (const Value x : parts) {
    Shape own = parameter_shape(b, x);
    own[axis] = 1;
    common = b.broadcast_shapes(common, own);
  }
  const auto joined_parameter = [&](int position) {
    if (position >= std::ssize(first.node->inputs)) return Value();
    return b.concat(mapped<Value>(parts,
                                  [&](Value x) {
                                    common[axis] = x.dim(axis);
                                    return b.broadcast(x.input(position), common);
                                  }),
                    axis);
  };
  const Value scale = joined_parameter(1);
  return are_few(scale.shape(), stored.shape())
             ? b.dequantize(stored, scale, joined_parameter(2), blocks_of(first))
             : Value();
}

}  // namespace mlpk::passes
