// What the families share about quantised tensors and fused activations.
//
// Results equal those of TensorFlow Lite Micro's reference kernels. Ratios of scales are worked out in
// double, as they are there: in float, a sum that lies near a tie would round the other way.
#pragma once

#include <functional>

#include "packager/import/tflite/context.h"
#include "packager/ops/integer.h"

namespace mlpk::import::lite {

using ops::Multiplier;
using ops::to_multiplier;

// Of floats: to the nearest whole number, with ties away from zero.
Value round_away(Builder& b, Value x);

Value quantize(Builder& b, Value x, const tflite::Quantization& quantization, DType dtype);
Value dequantize(Builder& b, Value x, const tflite::Quantization& quantization);

Value dequantize_blocks(Builder& b, Value x, const tflite::BlockQuantization& quantization,
                        const tflite::Subgraph& graph);

// Operators get weights of under 8 bits as bytes. This gives them back their own type.
Value as_packed(Value x);

// Clamps wide integers to a narrower type, and casts them to it.
Value saturate(Builder& b, Value x, DType dtype);

// A quantised input with its zero point, and the same as i32 less that zero point.
ops::Integers integers(const Context& c, int index);
Value centred(const Context& c, int index);

// The format's numbers.
enum class Activation : uint8_t { None, Relu, ReluMinus1To1, Relu6, Tanh, SignBit, Relu0To1 };

Activation activation_option(const Context& c);

// On real values or plain integers.
Value activate(Builder& b, Value x, Activation activation);

// The first input's scale times `factor`, over the output's.
Multiplier scale_ratio(const Context& c, double factor = 1);

// To the node's output, clamped as the activation says.
ops::Requantization to_output(const Context& c, std::vector<Multiplier> multipliers,
                              Activation activation = Activation::None);

// ops::requantize for i32 sums. For i64 sums: one rounding, with the mantissa cut to 16 bits.
Value requantize_sums(Builder& b, Value sums, const ops::Requantization& output);

// Elementwise on the first input, which `function` gets as i32 less its zero point. For bytes it runs at
// build time on all 256 values, and the call only looks its results up.
Value tabulate(const Context& c, const std::function<Value(Value)>& function);

// table[indices] for a vector of constants.
Value look_up(const Context& c, Value table, Value indices);

// The input with the output's scale, for operators that only move values.
Value in_output_scale(const Context& c, int index);

}  // namespace mlpk::import::lite
