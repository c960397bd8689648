// Quantised layers in integers alone, with the two-step rounding of TensorFlow Lite Micro's reference
// kernels. Tensors are channels-last, and zero points and scales are known at build time. A layer becomes
// one node where it suits a fast kernel (quantized_layers.h), and is otherwise decomposed into primitives.
#pragma once

#include <cstdint>

#include "packager/eval/known.h"
#include "packager/ir/quantized.h"
#include "packager/ops/window.h"

namespace mlpk::ops {

using ir::Multiplier;
using ir::Requantization;

// The nearest one. What is too small for a shift of -31 gives 0.
Multiplier to_multiplier(double real);

// Of i32: a * b / 2^31, with ties rounded up. They are not both the lowest value.
ir::Value high_product(ir::Builder& b, ir::Value x, ir::Operand y);

// Of i32 or i64: x / 2^count, with ties rounded away from zero. The count is below the type's width.
ir::Value rounding_shift(ir::Builder& b, ir::Value x, ir::Operand count);

// Of i32: shifts left, takes the high_product with the mantissa, and then does a rounding_shift.
ir::Value rescale(ir::Builder& b, ir::Value x, Multiplier multiplier);

ir::Value requantize(ir::Builder& b, ir::Value sums, const Requantization& output);

// A tensor of i8, u8 or i16, and the stored value that stands for 0.
struct Integers {
  ir::Value stored;
  int32_t zero = 0;
};

// As this type, less their zero point.
ir::Value centred(ir::Builder& b, Integers x, DType dtype);
// The same in a type of at most 16 bits. Fails for those that would need more.
ir::Value signed_integers(ir::Builder& b, Integers x);

// Shapes as for Builder::conv, so depthwise is `groups` = channels. Padding stands for 0. The bias is i32
// [M], or absent.
ir::Value integer_conv(ir::Builder& b, eval::Known& known, Integers x, Integers weights, ir::Value bias,
                       const PlacedWindow& placed, int64_t groups, const Requantization& output);

// [..., K] x [K, M] -> [..., M]
ir::Value integer_dense(ir::Builder& b, eval::Known& known, Integers x, Integers weights, ir::Value bias,
                        const Requantization& output);

struct Addend {
  Integers x;
  Multiplier multiplier;
  bool negated = false;
};

// Requantises the sum of rescale((x - zero) << headroom) over both operands, which broadcast.
ir::Value integer_add(ir::Builder& b, const Addend& left, const Addend& right, int headroom,
                      const Requantization& output);

// The mean of the stored values that lie inside the input, with ties away from zero, clamped.
ir::Value integer_average_pool(ir::Builder& b, ir::Value x, const PlacedWindow& placed, int32_t low,
                               int32_t high);

// A QuantizedConv or QuantizedAdd in primitives, or an absent value for any other node.
ir::Value expand_quantized(ir::Builder& b, const ir::Node& node, const ir::Values& inputs);

}  // namespace mlpk::ops
