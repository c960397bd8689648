// Affine quantisation: real = (stored - zero) * scale.
#pragma once

#include "packager/ops/ir_names.h"

namespace mlpk::ops {

// Both broadcast against the tensor, or against its blocks as for ir::Dequantize. An absent zero point is 0.
struct Quantization {
  ir::Value scale;
  ir::Value zero;
  ir::Ints blocks;
};

// Shapes a scale or a zero point to broadcast against `shape`. It has one element, or one for each position
// on `axis`.
ir::Value spread(ir::Builder& b, ir::Value parameter, const ir::Shape& shape, int64_t axis);

// Both have one element, or the tensor's rank and one for each block on `axis`.
Quantization in_blocks(ir::Builder& b, ir::Value scale, ir::Value zero, const ir::Shape& shape, int64_t axis,
                       int64_t block_size);

// With an element for each position, where there was one for each block.
Quantization without_blocks(ir::Builder& b, const Quantization& quantization, const ir::Shape& shape);

// `steps` is the real value over the scale. Integers round to nearest, ties to even, and saturate.
ir::Value round_to_stored(ir::Builder& b, ir::Value steps, ir::Value zero, DType dtype, bool saturate = true);

ir::Value quantize(ir::Builder& b, ir::Value x, const Quantization& quantization, DType dtype);

// Gives f32.
ir::Value dequantize(ir::Builder& b, ir::Value x, const Quantization& quantization);

// A Quantize, a Dequantize or a Lookup in primitives, or an absent value for any other node.
ir::Value expand_conversion(ir::Builder& b, const ir::Node& node, const ir::Values& inputs);

// An f32 tensor rounded to i8, with a scale for each `run` positions of its last axis, which that divides.
// Gives f32.
ir::Value round_in_runs(ir::Builder& b, ir::Value x, int64_t run);

struct Quantized {
  ir::Value stored;
  Quantization quantization;
};

// To u8, with the scalar scale and zero point that span the tensor's values and 0.
Quantized quantize_dynamically(ir::Builder& b, ir::Value x);

// (left - left_zero) x (right - right_zero) as in numpy.matmul, exact in i32. A zero point may be absent,
// and must not vary along the contracted axis. The operands reach the MatMul in their own narrow types.
ir::Value integer_matmul(ir::Builder& b, ir::Value left, ir::Value left_zero, ir::Value right,
                         ir::Value right_zero);

// The f32 product of two quantised matrices, through integer_matmul.
ir::Value quantized_matmul(ir::Builder& b, const Quantized& left, const Quantized& right);

// The fields of `bits` (2, 4 or 8) in each u8, lowest first, as u8 along a longer last axis.
ir::Value unpack_bits(ir::Builder& b, ir::Value packed, int64_t bits);

}  // namespace mlpk::ops
