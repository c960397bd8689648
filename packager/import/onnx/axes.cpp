#include "packager/import/onnx/axes.h"

namespace mlpk::import {

Axes normalize_axes(const Ints& axes, int rank) {
  Axes normalized;
  std::vector<bool> is_named(rank);
  for (const int64_t given : axes) {
    const int axis = ir::normalize_axis(given, rank);
    if (is_named[axis]) fail("it names axis {} twice", axis);
    is_named[axis] = true;
    normalized.push_back(axis);
  }
  return normalized;
}

std::optional<Ints> read_axes(Context& c, int index, int input_since) {
  if (c.opset() < input_since) return c.has_attr("axes") ? std::optional(c.ints_attr("axes")) : std::nullopt;
  return c.has_input(index) ? std::optional(c.constant_ints(index)) : std::nullopt;
}

}  // namespace mlpk::import
