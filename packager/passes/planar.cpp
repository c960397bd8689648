// Writes a window as elementwise work on shifted slices, where its kernel's vectors would be the wrong ones.
//
// Those run along the channels. With few channels they are mostly empty. And where a graph has no dense
// convolution, nothing pays for moving its channels last. Slices can be read in any order of axes, so
// `layout` then leaves the tensor as it lies, and vectors run along its lines.
#include <algorithm>
#include <cmath>

#include "packager/ir/operands.h"
#include "packager/ops/window.h"
#include "packager/passes/passes.h"
#include "packager/passes/rewrite.h"

namespace mlpk::passes {
namespace {

using ir::Dim;

constexpr int64_t kFewChannels = 4;
constexpr int64_t kShortestLine = 16;
constexpr int64_t kMostPoolTaps = 16;  // along one axis
constexpr int64_t kMostFilterTaps = 128;

// One axis at a time, and the one along the lines last, when there are the fewest of them.
Value pool(Builder& b, const ir::Pool& op, Value x, const ir::Shape& result) {
  const bool sums = op.combine == ir::Reduction::Sum;
  ir::Window window = op.window;
  x = ops::pad_for_window(b, x, sums ? 0 : -HUGE_VAL, op.taps, window,
                          {result.begin() + 1, result.end() - 1});
  for (int axis = 0; axis < std::ssize(op.taps); ++axis) {
    Value total;
    for (int64_t tap = 0; tap < op.taps[axis]; ++tap) {
      const Value part =
          b.slice(x, axis + 1, tap * window.dilations[axis], result[axis + 1], window.strides[axis]);
      total = !total ? part : sums ? b.add(total, part) : b.max(total, part);
    }
    x = total;
  }
  return x;
}

Value filter(Builder& b, ir::Window window, Value x, Value weights, const ir::Shape& result) {
  const int axes = x.rank() - 2;
  const ir::Ints taps = ir::to_extents(std::span(weights.shape()).first(axes)).value();
  x = ops::pad_for_window(b, x, 0.0, taps, window, {result.begin() + 1, result.end() - 1});
  weights = b.reshape(weights, {element_count(taps), x.dim(-1)});
  ir::Ints steps = window.strides;
  steps.insert(steps.begin(), 1);
  steps.push_back(1);
  Value total;
  for (int64_t tap = 0; tap < element_count(taps); ++tap) {
    std::vector<Dim> starts(x.rank(), 0);
    for (int64_t axis = axes - 1, rest = tap; axis >= 0; rest /= taps[axis--])
      starts[axis + 1] = rest % taps[axis] * window.dilations[axis];
    const Value term = b.mul(b.slice(x, starts, steps, result), b.slice(weights, 0, tap, 1));
    total = total ? b.add(total, term) : term;
  }
  return total;
}

bool is_dense_layer(const ir::Node& node) {
  return node.is<ir::QuantizedConv>() ||
         (node.is<ir::Conv>() && !is_depthwise(node) && node.inputs[1].dim(-1) * node.inputs[1].dim(-2) != 1);
}

}  // namespace

ir::Graph planar(const ir::Graph& graph, const Options& options) {
  bool has_dense_layer = false;
  walk(graph.body, [&](const ir::Node& node) { has_dense_layer |= is_dense_layer(node); });
  return rewrite(graph, [&](Builder& b, const ir::Node& node, const ir::Values& inputs) -> Value {
    if (!node.is<ir::Pool, ir::Conv>() || is_dense_layer(node) || options.small_processor ||
        options.optimize_size)
      return {};
    const Value x = inputs[0];
    const ir::Shape& result = node.types[0].shape;
    const bool lies_in_planes = x.is<ir::Transpose>() && !has_dense_layer;
    if (x.dtype() != DType::F32 || result.end()[-2].upper() < kShortestLine ||
        (x.dim(-1).upper() > kFewChannels && !lies_in_planes))
      return {};
    const auto* op = node.as<ir::Pool>();
    const ir::Window& window = op != nullptr ? op->window : node.as<ir::Conv>()->window;
    // The padded copy must not be much larger than the result's share of it.
    const auto is_small = [](int64_t number) { return number <= kMostFilterTaps; };
    if (!std::ranges::all_of(window.dilations, is_small) || !std::ranges::all_of(window.strides, is_small) ||
        !std::ranges::all_of(window.before, [](const Dim& amount) { return amount.lower() >= 0; }))
      return {};
    if (op != nullptr) return std::ranges::max(op->taps) <= kMostPoolTaps ? pool(b, *op, x, result) : Value();
    const int64_t taps = inputs[1].type().size().upper() / x.dim(-1).upper();
    return inputs[1].is<ir::Constant>() && taps > 0 && taps <= kMostFilterTaps
               ? filter(b, window, x, inputs[1], result)
               : Value();
  });
}

}  // namespace mlpk::passes
