// Keeps values narrow while they are only moved: widening goes as late as it can, and quantising as early.
//
//   quantize(max_pool(transpose(dequantize(x))))  ->  max_pool(transpose(x))
//   conv(x, transpose(cast(f16 weights)))         ->  conv(x, cast(transpose(f16 weights)))
//
// In the second, `fold` then transposes the weights as they are, and leaves the cast to the kernel.
#include <algorithm>

#include "packager/eval/known.h"
#include "packager/ir/operands.h"
#include "packager/passes/passes.h"
#include "packager/passes/rearrange.h"
#include "packager/passes/rewrite.h"

namespace mlpk::passes {
namespace {

// Of operations between a Quantize and the bytes that it is moved up to.
constexpr int kFurthest = 12;

bool is_maximum(Value x) {
  const auto* pool = x.as<ir::Pool>();
  const auto* reduce = x.as<ir::Reduce>();
  return (pool != nullptr && pool->combine == ir::Reduction::Max) ||
         (reduce != nullptr && reduce->combine == ir::Reduction::Max);
}

// Whether x only selects among dequantised bytes, or joins parts that can each be quantised in place. A
// maximum must be of bytes, since NaN does not keep its order when quantised.
bool gains_from_bytes(Value x, int reach, bool may_be_nan = true) {
  if (reach == 0 || affine_of(x)) return reach > 0;
  if (x.is<ir::Concat>()) {
    return may_be_nan || std::ranges::all_of(x.node->inputs, [](Value part) {
             return affine_of(behind_views(part)).has_value();
           });
  }
  if (is_maximum(x)) return gains_from_bytes(x.input(0), reach - 1, false);
  const bool moves = x.is<ir::Reshape, ir::Transpose>() || (may_be_nan && x.is<ir::Pad>());
  return moves && gains_from_bytes(x.input(0), reach - 1, may_be_nan);
}

Value quantized(Builder& b, Value x, const ir::Node& like, int reach) {
  const ir::Affine affine = like.as<ir::Quantize>()->affine;
  const DType dtype = like.types[0].dtype;
  constexpr float kLargestScale = 1e36F;  // whose 255 steps are finite
  if (affine_of(x) == affine && x.input(0).dtype() == dtype && affine.scale < kLargestScale)
    return x.input(0);
  if (x.is<ir::Dequantize>() || !gains_from_bytes(x, reach)) return b.quantize(x, affine, dtype);
  const int further = x.is<ir::Concat>() ? reach / 2 : reach - 1;
  const Values inputs =
      mapped<Value>(x.node->inputs, [&](Value input) { return quantized(b, input, like, further); });
  return b.one(x.node->op, inputs, {dtype, x.shape()});
}

// Scales that were worked out from 16-bit weights often fit 16 bits themselves.
Value with_short_scales(Builder& b, const ir::Node& node, const Values& inputs) {
  const ir::Ints& blocks = node.as<ir::Dequantize>()->blocks;
  const auto* scales = inputs[1].as<ir::Constant>();
  if (scales == nullptr || scales->value.dtype() != DType::F32 || element_count(blocks) == 1) return {};
  const std::span bits(scales->value.data<uint32_t>(), scales->value.size());
  if (std::ranges::any_of(bits, [](uint32_t x) { return (x & UINT16_MAX) != 0; })) return {};
  Tensor halves = Tensor::zeros(DType::BF16, scales->value.shape());
  std::ranges::transform(bits, halves.mutable_data<uint16_t>(), [](uint32_t x) { return x >> 16; });
  return b.dequantize(inputs[0], b.constant(halves, scales->name), inputs.size() > 2 ? inputs[2] : Value(),
                      blocks);
}

Value swap_last_axes(Builder& b, Value x) { return b.move_axis(x, -1, -2); }

class Sinker {
 public:
  Value operator()(Builder& b, const ir::Node& node, const Values& inputs) {
    if (node.is<ir::Quantize>()) return quantized(b, inputs[0], node, kFurthest);
    if (node.is<ir::Dequantize>()) return with_short_scales(b, node, inputs);
    if (node.is<ir::Cast, ir::Elementwise>()) return spelled_out(b, node, inputs);
    if (node.is<ir::MatMul>()) return weights_to_the_right(b, inputs[0], inputs[1]);
    if (!is_view(node) && !node.is<ir::Pad, ir::Gather, ir::Concat>()) return {};
    // These stay in front of their weights, which are then packed from where they lie.
    if (ir::transposed_matrix(node.result()) && is_weights(behind_views(inputs[0]))) return {};

    Values parts = inputs;
    for (Value& part : std::span(parts).first(node.is<ir::Concat>() ? parts.size() : 1)) {
      part = untransposed(b, part);
      if (!can_sink(part, node, inputs)) return {};
    }
    if (const auto* op = node.as<ir::Transpose>()) return transpose_stored(b, parts[0], op->permutation);
    if (node.is<ir::Reshape>()) return reshape_stored(b, parts[0], node.types[0].shape);
    const auto* concat = node.as<ir::Concat>();
    if (concat == nullptr) return move_stored(b, node, parts);
    const bool are_alike = std::ranges::count(parts, affine_of(parts[0]), ir::affine_of) == std::ssize(parts);
    return are_alike || is_weights(parts[0]) ? concat_stored(b, parts, concat->axis) : Value();
  }

 private:
  bool is_weights(Value x) {
    return x.dtype() == DType::F32 && is_widening(x) && ir::is_narrow_format(x.input(0).dtype()) &&
           known_.is_constant(x);
  }

  // The rows of a table are widened as they are read, so that a product can share the table.
  bool can_sink(Value x, const ir::Node& node, const Values& inputs) {
    if (is_weights(x)) return !node.is<ir::Gather>() || known_.is_constant(inputs[1]);
    return affine_of(x) ||
           (is_view(node) && is_widening(x) && x.is<ir::Cast>() && is_float(x.input(0).dtype()));
  }

  Value untransposed(Builder& b, Value x) {
    const Value matrix = ir::transposed_matrix(x);
    if (!matrix || !is_weights(matrix)) return x;
    const Value transposed = x.is<ir::Reshape>() ? x.input(0) : x;
    const Value result = reshape_stored(
        b, transpose_stored(b, matrix, transposed.as<ir::Transpose>()->permutation), x.shape());
    return result ? result : x;
  }

  // (cast(weights) - zero) * scale in ordinary operators is a Dequantize too.
  Value spelled_out(Builder& b, const ir::Node& node, const Values& inputs) {
    if (node.types[0].dtype != DType::F32 || node.types[0].rank() < 2) return {};
    const Value x = inputs[0];
    if (node.is<ir::Cast>()) {
      const bool are_integers = is_integer(x.dtype()) && ir::is_narrow_format(x.dtype());
      return are_integers && x.is<ir::Constant>() ? b.dequantize(x, b.scalar(DType::F32, 1), {}) : Value();
    }
    if (inputs.size() != 2 || !x.is<ir::Dequantize>() || uniform_constant(x.input(1)) != 1.0 ||
        !is_weights(x) || x.shape() != node.types[0].shape || inputs[1].shape() == x.shape() ||
        !known_.is_constant(inputs[1]) || element_count(x.as<ir::Dequantize>()->blocks) > 1)
      return {};
    const Value zero = x.node->inputs.size() > 2 ? x.input(2) : Value();
    if (is(node.result(), ir::Fn::Mul)) return b.dequantize(x.input(0), inputs[1], zero);
    return is(node.result(), ir::Fn::Sub) && !zero ? b.dequantize(x.input(0), x.input(1), inputs[1])
                                                   : Value();
  }

  // Only a right operand is packed.
  Value weights_to_the_right(Builder& b, Value left, Value right) {
    if (!is_weights(left) || known_.is_constant(right) || left.type().size() != left.dim(-1) * left.dim(-2))
      return {};
    Value weights = swap_last_axes(b, left);
    if (!ir::transposed_matrix(weights))
      weights = transpose_stored(b, left, weights.as<ir::Transpose>()->permutation);
    return swap_last_axes(b, b.matmul(swap_last_axes(b, right), weights));
  }

  eval::Known known_;
};

}  // namespace

ir::Graph sink(const ir::Graph& graph, const Options& /*options*/) { return rewrite(graph, Sinker()); }

}  // namespace mlpk::passes
