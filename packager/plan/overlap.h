// Lets a quantised layer, or elementwise work on bytes, write its output over the part of its input that it
// has finished with.
//
// The routines that microcontrollers share (prelude/mlpk_quantized_shared.h) go through their pixels in
// order, on one thread. If the output starts far enough below the input, the writing never catches up with
// the reading:
//
//   input         [ read | still needed ]
//   output  [ written    ]
//           |<--->| the lead
//
// For a 3x3 convolution the lead is about a row, and for a sum or a lookup it is 0.
#pragma once

#include <optional>

#include "packager/plan/plan.h"

namespace mlpk::plan {

// In bytes, if the call can write over this buffer at all.
std::optional<int64_t> lead_over(const Call& call, int buffer);

}  // namespace mlpk::plan
