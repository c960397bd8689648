#include "packager/ir/window.h"

#include "packager/ir/quantized.h"

namespace mlpk::ir {

SlidingWindow::SlidingWindow(const Node& node) : input(node.inputs[0]), result(node.types[0].shape) {
  if (const auto* pool = node.as<Pool>()) {
    op = pool->window;
    taps = to_shape(pool->taps);
  } else if (const auto* layer = node.as<QuantizedConv>()) {
    op = layer->filter->window;
    taps = to_shape(std::span(layer->filter->weights.shape()).first(2));
  } else {
    op = node.as<Conv>()->window;
    taps.assign(node.inputs[1].shape().begin(), node.inputs[1].shape().end() - 2);
  }
}

bool SlidingWindow::is_padded(int axis) const {
  return op.before[axis].upper() > 0 ||
         !known_lt(position(axis, result[axis + 1] - 1, taps[axis] - 1), input.dim(axis + 1));
}

bool SlidingWindow::is_padded() const {
  for (int axis = 0; axis < axes(); ++axis) {
    if (is_padded(axis)) return true;
  }
  return false;
}

}  // namespace mlpk::ir
