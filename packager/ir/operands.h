// The forms in which products and lookups take their operands, where that is not as dense f32.
//
// The graph spells every such operand as f32: a Cast or a Dequantize of something narrower. So the
// interpreter and the general kernels need to know none of this. The plan keeps those nodes inside the
// kernel, which reads what is behind them.
#pragma once

#include <optional>

#include "packager/ir/graph.h"

namespace mlpk::ir {

// Whether the value is a Dequantize, or a Cast of 16 bits or fewer to more. It is cheaper to compute again
// than to store.
bool is_widening(Value value);

// The constant scale and zero point, if the value is a Dequantize of bytes that has only one of each.
std::optional<Affine> affine_of(Value value);

// These numbers, if Quantize can have them.
std::optional<Affine> usable_affine(double scale, double zero, DType dtype);

// Exporters often store a layer's weights as [columns, depth] and transpose them for its MatMul. Folding that
// would hold a second copy of the model, so large ones stay as they are and are packed from there.
// Gives what the value is the transposition of, if it is one large f32 matrix, perhaps with leading axes of
// size 1.
Value transposed_matrix(Value value);

// Whether weights of this type can stay so: f16, bf16, and integers of up to 8 bits.
bool is_narrow_format(DType dtype);

// Constants [..., depth, columns], or one matrix [columns, depth], that can be packed in panels as they are.
// A scale or a zero point may vary by column, and by blocks of the depth.
struct StoredWeights {
  Value value;  // as f32, before any transposition
  Value stored;
  Value scale;  // absent for floats
  Value zero;
  bool transposed = false;
  int64_t block = 0;  // steps of the depth that share a scale, or 0 for all

  bool is_narrow() const { return value != stored; }
};

// Of the right operand of a MatMul or a Conv.
std::optional<StoredWeights> stored_weights(Value operand);
// Of a matrix [columns, depth].
std::optional<StoredWeights> stored_rows(Value matrix);

// Whether the node is a Conv with one filter for each of several channels.
bool is_depthwise(const Node& node);

// What a MatMul or a Conv multiplies.
enum class Operands : uint8_t {
  Plain,    // its own type
  BFloats,  // both are rounded to bf16. With weights, the depth of a tap is even.
  Bytes,    // two activations, each with an affine_of()
  Blocks,   // bytes with a scale for each short run of the depth, by narrow integer weights
};
Operands operands_of(const Node& product);

// The most steps of such a run.
constexpr int64_t kLongestRun = 32;

}  // namespace mlpk::ir
