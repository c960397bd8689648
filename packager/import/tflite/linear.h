// Windows, which the pools use too, and quantised products, which the recurrent layers do.
#pragma once

#include "packager/import/tflite/quantized.h"

namespace mlpk::import::lite {

// From the options for the padding and the strides, with no dilation.
ops::WindowSpec window_options(const Context& c, const Ints& taps);

// [..., K] x [M, K] -> [..., M]. The bias may be absent.
Value quantized_dense(const Context& c, ops::Integers x, ops::Integers weights, Value bias,
                      const ops::Requantization& output);

}  // namespace mlpk::import::lite
