// The geometry that convolutions and pools share.
#pragma once

#include "packager/ir/graph.h"

namespace mlpk::ir {

// Axes count the spatial ones only.
struct SlidingWindow {
  explicit SlidingWindow(const Node& node);  // a Conv, a QuantizedConv or a Pool

  int axes() const { return static_cast<int>(taps.size()); }

  // The input position that a tap of a result position reads. It may lie outside the input.
  Dim position(int axis, const Dim& result_position, const Dim& tap) const {
    return result_position * op.strides[axis] + tap * op.dilations[axis] - op.before[axis];
  }

  // The input positions that `count` neighbouring results cover.
  int64_t span(int axis, int64_t count) const {
    return (count - 1) * op.strides[axis] + (taps[axis].constant_term() - 1) * op.dilations[axis] + 1;
  }

  // Whether some tap may fall outside the input.
  bool is_padded(int axis) const;
  bool is_padded() const;

  Value input;
  Shape result;
  Window op;
  Shape taps;
};

}  // namespace mlpk::ir
