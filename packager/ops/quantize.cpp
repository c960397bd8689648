#include "packager/ops/quantize.h"

#include "formats/base/error.h"
#include "packager/ir/operands.h"
#include "packager/ops/movement.h"

namespace mlpk::ops {

namespace {

[[noreturn]] void refuse_parameter(Value parameter, const Shape& shape) {
  fail("a scale or zero point of {} does not fit a tensor of shape {}", to_string(parameter.type()),
       ir::to_string(shape));
}

Value dequantize_in_primitives(Builder& b, Value x, const Quantization& given) {
  const Quantization quantization = without_blocks(b, given, x.shape());
  Value steps = b.cast(x, DType::F32);
  if (quantization.zero) steps = b.sub(steps, b.cast(quantization.zero, DType::F32));
  return b.mul(steps, b.cast(quantization.scale, DType::F32));
}

}  // namespace

Value spread(Builder& b, Value parameter, const Shape& shape, int64_t axis) {
  if (!parameter) return {};
  if (parameter.type().size() == 1) return b.reshape(parameter, {});
  const int along = ir::normalize_axis(axis, static_cast<int>(shape.size()));
  if (parameter.rank() != 1) refuse_parameter(parameter, shape);
  b.require_eq(parameter.dim(0), shape[along], "the number of scales and the quantised axis");
  Shape aligned(shape.size(), 1);
  aligned[along] = shape[along];
  return b.reshape(parameter, aligned);
}

Quantization in_blocks(Builder& b, Value scale, Value zero, const Shape& shape, int64_t axis,
                       int64_t block_size) {
  if (block_size < 1) fail("the block size is {}; expected a positive one", block_size);
  const int rank = static_cast<int>(shape.size());
  Quantization result{scale, zero};
  for (Value* parameter : {&result.scale, &result.zero}) {
    if (!*parameter) continue;
    if (parameter->type().size() == 1) {
      *parameter = b.reshape(*parameter, {});
      continue;
    }
    const int along = ir::normalize_axis(axis, rank);
    if (parameter->rank() != rank) refuse_parameter(*parameter, shape);
    b.require_eq(parameter->dim(along), ceil_div(shape[along], block_size),
                 "the numbers of scales and blocks");
    result.blocks.assign(rank, 1);
    result.blocks[along] = block_size;
  }
  return result;
}

Quantization without_blocks(Builder& b, const Quantization& quantization, const Shape& shape) {
  Quantization result{quantization.scale, quantization.zero};
  for (Value* parameter : {&result.scale, &result.zero}) {
    for (int axis = 0;
         *parameter && axis < std::min<int64_t>(parameter->rank(), std::ssize(quantization.blocks)); ++axis) {
      // One block may be far longer than its axis.
      if (quantization.blocks[axis] > 1 && parameter->dim(axis) != 1)
        *parameter =
            b.slice(repeat_elements(b, *parameter, axis, quantization.blocks[axis]), axis, 0, shape[axis]);
    }
  }
  return result;
}

Value round_to_stored(Builder& b, Value steps, Value zero, DType dtype, bool saturate) {
  const std::optional<double> offset = zero ? uniform_constant(zero) : 0;
  if (is_bytes(dtype) && steps.dtype() == DType::F32 && offset && (!zero || zero.rank() == 0)) {
    const bool divides = is(steps, Fn::Div) && steps.input(0).shape() == steps.shape();
    const std::optional<double> scale = divides ? uniform_constant(steps.input(1)) : std::nullopt;
    if (const auto affine = ir::usable_affine(scale.value_or(1), *offset, dtype))
      return b.quantize(scale ? steps.input(0) : steps, *affine, dtype);
  }
  if (is_integer(dtype)) steps = b.unary(Fn::Round, steps);
  if (zero) steps = b.add(steps, b.cast(zero, steps.dtype()));
  return b.cast(steps, dtype, saturate && is_float(dtype));
}

Value quantize(Builder& b, Value x, const Quantization& quantization, DType dtype) {
  const Value real = b.cast(b.widen(x), DType::F32);
  return round_to_stored(b, b.div(real, b.cast(quantization.scale, DType::F32)), quantization.zero, dtype);
}

Value dequantize(Builder& b, Value x, const Quantization& quantization) {
  if (info(x.dtype()).bits > 16) return dequantize_in_primitives(b, x, quantization);
  return b.dequantize(x, quantization.scale, quantization.zero, quantization.blocks);
}

Value expand_conversion(Builder& b, const ir::Node& node, const Values& inputs) {
  if (const auto* op = node.as<ir::Quantize>()) {
    const Value steps = b.unary(Fn::Round, b.div(inputs[0], op->affine.scale));
    return b.cast(b.add(steps, op->affine.zero), node.types[0].dtype);
  }
  if (const auto* op = node.as<ir::Dequantize>())
    return dequantize_in_primitives(b, inputs[0],
                                    {inputs[1], inputs.size() > 2 ? inputs[2] : Value(), op->blocks});
  if (!node.is<ir::Lookup>()) return {};
  return b.take(inputs[1], b.cast(b.cast(inputs[0], DType::U8), DType::I32), 0);
}

// A run that is not finite gets such a scale, and so spoils all that it should.
Value round_in_runs(Builder& b, Value x, int64_t run) {
  constexpr double kLargest = 127;
  Shape counts = x.shape();
  counts.back() = floor_div(counts.back(), run);
  Shape split = counts;
  split.emplace_back(run);
  const Value runs = b.reshape(x, split);
  const Value scales = b.div(b.reduce(Reduction::Max, b.unary(Fn::Abs, runs), {-1}), kLargest);
  const Value stored = round_to_stored(b, b.div(runs, scales), {}, DType::I8);
  Ints blocks(x.rank(), 1);
  blocks.back() = run;
  return b.dequantize(b.reshape(stored, x.shape()), b.reshape(scales, counts), {}, blocks);
}

Quantized quantize_dynamically(Builder& b, Value x) {
  constexpr double kSteps = 255;
  x = b.widen(x);
  const Value low = b.min(b.reduce(Reduction::Min, x, ir::all_axes(x.rank()), false), 0.0);
  const Value high = b.max(b.reduce(Reduction::Max, x, ir::all_axes(x.rank()), false), 0.0);
  const Value scale = b.select(b.eq(low, high), 1.0, b.div(b.sub(high, low), kSteps));
  const Value zero = round_to_stored(b, b.div(b.unary(Fn::Neg, low), scale), {}, DType::U8);
  return {quantize(b, x, {scale, zero}, DType::U8), {scale, zero}};
}

// With the zero points p and q: (A - p)(B - q) = AB - p * column_sums(B - q) - q * row_sums(A).
Value integer_matmul(Builder& b, Value left, Value left_zero, Value right, Value right_zero) {
  for (const Value operand : {left, right}) {
    if (!is_integer(operand.dtype()) || byte_size(operand.dtype()) > 2 || operand.rank() == 0) {
      fail("expected matrices of 8- or 16-bit integers, found {}", to_string(operand.type()));
    }
  }
  if (left.rank() == 1) {
    return b.squeeze(integer_matmul(b, b.unsqueeze(left, 0), left_zero, right, right_zero),
                     right.rank() == 1 ? -1 : -2);
  }
  if (right.rank() == 1) {
    return b.squeeze(integer_matmul(b, left, left_zero, b.unsqueeze(right, 1), right_zero), -1);
  }
  if ((left_zero && left_zero.rank() > 0 && left_zero.dim(-1) != 1) ||
      (right_zero && right_zero.rank() > 1 && right_zero.dim(-2) != 1)) {
    fail("a zero point varies along the axis that is summed");
  }
  const auto wide = [&](Value x) { return b.cast(x, DType::I32); };
  Value product = b.matmul(left, right);
  if (left_zero) {
    const Value centered = right_zero ? b.sub(wide(right), wide(right_zero)) : wide(right);
    const Value column_sums = b.reduce(Reduction::Sum, centered, {centered.rank() - 2});
    product = b.sub(product, b.mul(wide(left_zero), column_sums));
  }
  if (right_zero) {
    const Value row_sums = b.reduce(Reduction::Sum, wide(left), {left.rank() - 1});
    product = b.sub(product, b.mul(wide(right_zero), row_sums));
  }
  return product;
}

Value quantized_matmul(Builder& b, const Quantized& left, const Quantized& right) {
  const Value product =
      integer_matmul(b, left.stored, left.quantization.zero, right.stored, right.quantization.zero);
  const Value left_scale = b.cast(left.quantization.scale, DType::F32);
  return dequantize(b, product, {b.mul(left_scale, b.cast(right.quantization.scale, DType::F32)), {}});
}

Value unpack_bits(Builder& b, Value packed, int64_t bits) {
  if (packed.dtype() != DType::U8 || packed.rank() == 0) {
    fail("expected bytes that hold packed fields, found {}", to_string(packed.type()));
  }
  if (bits == 8) return packed;
  const int64_t fields = 8 / bits;
  const Value shifts = b.cast(b.mul(b.iota(fields), static_cast<double>(bits)), DType::U8);
  const Value shifted = b.apply(Fn::Shr, {b.unsqueeze(packed, packed.rank()), shifts});
  Shape shape = packed.shape();
  shape.back() = shape.back() * fields;
  return b.reshape(b.apply(Fn::And, {shifted, static_cast<double>((1 << bits) - 1)}), shape);
}

}  // namespace mlpk::ops
