// Which axes of a reshape's input become which axes of its result.
#pragma once

#include <vector>

#include "packager/ir/op.h"

namespace mlpk::ir {

// Neighbouring axes on each side that hold the same elements.
struct AxisGroup {
  Axes from;
  Axes to;
};

// The smallest such groups, in order, without the axes of size 1. [2,3,1,8] to [6,2,4] gives
// ({0,1}, {0}) and ({3}, {1,2}). Sizes that cannot be matched end up together in the last group.
std::vector<AxisGroup> match_axes(const Shape& from, const Shape& to);

}  // namespace mlpk::ir
