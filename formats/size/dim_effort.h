// How much work Dims have been. Their operators take no context, so the count is the thread's.
#pragma once

#include <cstdint>

#include "formats/size/dim.h"

namespace mlpk::ir {

// The factors of all its terms, and of the formulas inside them.
int64_t part_count(const Dim& dim);

// The parts of all formulas that this thread has made. It only rises.
int64_t dim_effort();

}  // namespace mlpk::ir
