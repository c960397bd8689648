// Recordings as inputs.
#pragma once

#include "runtime/feed/batches.h"
#include "runtime/feed/source.h"

namespace mlpk::feed {

// Windows may overlap, so several are not made until they are needed. The tensor then has no elements.
struct Windows {
  Tensor tensor;
  Cut cut;
};

// The samples at `rate`, if that is given. A recording that is longer than the input is cut into windows, one
// a row; a vector input gets a further first axis for them. Silence fills the last.
Windows recording_input(const Given& given, const manifest::Function& function, const manifest::Port& port,
                        std::optional<int64_t> rate, std::optional<int64_t> hop, const Notes& note);

}  // namespace mlpk::feed
