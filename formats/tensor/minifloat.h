// Conversions between double and the floats of 16 bits and fewer.
#pragma once

#include "formats/tensor/dtype.h"

namespace mlpk {

double decode_minifloat(DType dtype, uint16_t bits);

// Rounds to nearest, ties to even. A value past the largest finite one becomes that one if `saturate` is
// set or the type has nothing else, and otherwise infinity or, in a type without one, NaN.
uint16_t encode_minifloat(DType dtype, double value, bool saturate = false);

}  // namespace mlpk
