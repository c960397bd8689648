// Lists of axes, which most operators took as an attribute before they took them as an input.
#pragma once

#include "packager/import/onnx/context.h"

namespace mlpk::import {

// Each in [0, rank), in the order given. Fails on an axis that is given twice.
Axes normalize_axes(const Ints& axes, int rank);

// The attribute "axes" before opset `input_since`, and then input `index`. Absent if the node has none.
std::optional<Ints> read_axes(Context& c, int index, int input_since);

}  // namespace mlpk::import
