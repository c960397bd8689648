#include "packager/import/onnx/axes.h"

#include <algorithm>

namespace mlpk::import {

Axes normalize_axes(const Ints& axes, int rank) {
  Axes normalized;
  for (const int64_t given : axes) {
    const int axis = ir::normalize_axis(given, rank);
    if (std::ranges::count(normalized, axis) > 0) fail("it names axis {} twice", axis);
    normalized.push_back(axis);
  }
  return normalized;
}

std::optional<Ints> read_axes(Context& c, int index, int input_since) {
  if (c.opset() < input_since) return c.has_attr("axes") ? std::optional(c.ints_attr("axes")) : std::nullopt;
  return c.has_input(index) ? std::optional(c.constant_ints(index)) : std::nullopt;
}

}  // namespace mlpk::import
