// A constant's bytes as a dense tensor.
#pragma once

#include "formats/base/allowance.h"
#include "formats/tensor/tensor.h"
#include "formats/tflite/table.h"

namespace mlpk::tflite {

// Unpacks integers of under 8 bits, and fills in the zeros that `sparsity` leaves out if it is present.
// `type` has an element_dtype(). `expansion` pays for the result.
Tensor read_weights(const Bytes& bytes, int type, const Extents& shape, const Table& sparsity,
                    Allowance& expansion);

}  // namespace mlpk::tflite
