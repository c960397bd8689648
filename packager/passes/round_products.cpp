// The kernels find the casts in front of a product, and multiply what lies behind them (ir/operands.h).
#include <algorithm>
#include "packager/ir/operands.h"
#include "packager/passes/narrowing.h"
#include "packager/passes/rewrite.h"

namespace mlpk::passes {
namespace {

// A shallower or narrower product would spend more on rounding than it saves.
constexpr int64_t kLeastSide = 16;
constexpr int64_t kFewestWeights = 512;

// Padding stays in front of its convolution, which absorbs it.
Value rounded(ir::Builder& b, Value x) {
  if (x.is<ir::Transpose, ir::Pad>() && behind_views(x).is<ir::Pad>()) {
    ir::Values inputs = x.node->inputs;
    inputs[0] = rounded(b, inputs[0]);
    return b.clone(*x.node, inputs);
  }
  // Weights are rounded as they lie.
  if (const Value matrix = ir::transposed_matrix(x); matrix && matrix.is<ir::Constant>())
    return b.reshape(b.move_axis(rounded(b, matrix), -1, -2), x.shape());
  return b.cast(b.cast(x, DType::BF16), DType::F32);
}

}  // namespace

ir::Graph round_products(const ir::Graph& graph, int64_t& changed) {
  return rewrite(graph, [&](ir::Builder& b, const ir::Node& node, ir::Values inputs) {
    if (!node.is<ir::MatMul, ir::Conv>() || node.types[0].dtype != DType::F32) return Value();
    const auto is_quantized = [](Value x) { return behind_views(x).is<ir::Dequantize>(); };
    const Value right = inputs[1];
    const bool pays = std::min(right.dim(-1).upper(), right.dim(-2).upper()) >= kLeastSide &&
                      right.type().size().upper() >= kFewestWeights &&
                      (node.is<ir::MatMul>() || floor_mod(right.dim(-2), 2) == 0);
    if (std::ranges::any_of(inputs, is_quantized) || (!pays && !is_depthwise(node))) return Value();
    // A depthwise layer waits for memory, so it gains from a narrow input alone.
    for (Value& input : std::span(inputs).first(pays ? 2 : 1)) input = rounded(b, input);
    ++changed;
    return b.clone(node, inputs);
  });
}

}  // namespace mlpk::passes
