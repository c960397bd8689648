#include "packager/kernels/window.h"

namespace mlpk::kernels {

SlidingWindow::SlidingWindow(const ir::Node& node) : input(node.inputs[0]), result(node.types[0].shape) {
  if (const auto* pool = node.as<ir::Pool>()) {
    op = pool->window;
    taps = ir::to_shape(pool->taps);
  } else {
    op = node.as<ir::Conv>()->window;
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

}  // namespace mlpk::kernels
