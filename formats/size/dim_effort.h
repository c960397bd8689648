// How much work Dims have been. Their operators take no context, so the count is the thread's.
#pragma once

#include <cstdint>

namespace mlpk::ir {

// The parts of all formulas that this thread has made. It only rises.
int64_t dim_effort();

}  // namespace mlpk::ir
