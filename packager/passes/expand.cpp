// Decomposes each composite that its kernel does not suit.
#include "packager/ops/fourier.h"
#include "packager/ops/integer.h"
#include "packager/ops/quantize.h"
#include "packager/passes/passes.h"
#include "packager/passes/rewrite.h"

namespace mlpk::passes {
namespace {

// The kernels take rows of floats a vector at a time, so very short rows are better done side by side.
bool suits_kernel(Value x, int axis) {
  constexpr int64_t kShortestRow = 6;
  return x.dtype() == DType::F32 && axis == x.rank() - 1 && x.dim(axis).upper() >= kShortestRow;
}

// Those that small processors have for quantised layers.
bool suits_routines(const ir::Node& node) {
  const auto* conv = node.as<ir::QuantizedConv>();
  if (conv == nullptr) return true;
  const ir::FilterGeometry sizes = filter_geometry(node);
  // They stop after the pixels of the call, so the outermost size may be free if it has no padding.
  const auto suits = [](const ir::FilterGeometry::Axis& axis, const ir::Dim& outer) {
    const ir::Dim reach = (axis.output - 1) * axis.stride + axis.span(1);
    return axis.is_fixed() ? axis.before.lower() >= 0
                           : outer == 1 && axis.before == 0 && known_le(reach, axis.input);
  };
  const ir::Dim& images = node.types[0].shape[0];
  return (conv->filter->groups == 1 || conv->filter->is_depthwise()) &&
         (sizes.is_pointwise() || (suits(sizes.y, images) && suits(sizes.x, images * sizes.y.output)));
}

Value softmax(ir::Builder& b, Value x, int axis) {
  const Value powers = b.unary(ir::Fn::Exp, b.sub(x, b.reduce(ir::Reduction::Max, x, {axis})));
  return b.div(powers, b.reduce(ir::Reduction::Sum, powers, {axis}));
}

Value normalize(ir::Builder& b, Value x, const ir::Normalize& op) {
  if (op.center) x = b.sub(x, b.mean(x, {-1}));
  return b.div(x, b.unary(ir::Fn::Sqrt, b.add(b.mean(b.mul(x, x), {-1}), op.epsilon)));
}

}  // namespace

ir::Graph expand(const ir::Graph& graph, const Options& options) {
  return rewrite(graph, [&](ir::Builder& b, const ir::Node& node, const ir::Values& inputs) {
    const auto kept = [&](int axis) { return options.keep_composites && suits_kernel(inputs[0], axis); };
    if (const auto* op = node.as<ir::Softmax>(); op != nullptr && !kept(op->axis))
      return softmax(b, inputs[0], op->axis);
    if (const auto* op = node.as<ir::Normalize>(); op != nullptr && !kept(inputs[0].rank() - 1))
      return normalize(b, inputs[0], *op);
    if (const auto* op = node.as<ir::Fourier>();
        op != nullptr && !(options.keep_composites && options.small_processor))
      return ops::expand_fourier(b, inputs[0], op->sign);
    if (options.keep_composites && (!options.small_processor || suits_routines(node))) return Value();
    const Value layer = ops::expand_quantized(b, node, inputs);
    return layer ? layer : ops::expand_conversion(b, node, inputs);
  });
}

}  // namespace mlpk::passes
