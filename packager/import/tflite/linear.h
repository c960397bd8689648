// Quantised products, which the recurrent layers use too.
#pragma once

#include "packager/import/tflite/quantized.h"

namespace mlpk::import::lite {

// Less their zero point, in a type of at most 16 bits.
Value signed_integers(Builder& b, ops::Integers x);

// From integers without a zero point to their i32 sums of products with some weights.
using Product = std::function<Value(Value)>;

// Requantises product(x) + bias. An int16 input with an i64 bias sums in 64 bits.
Value finish_integers(Builder& b, ops::Integers x, const Product& product, Value bias,
                      const ops::Requantization& output);

// [..., K] x [M, K] -> [..., M]. The bias may be absent.
Value quantized_dense(const Context& c, ops::Integers x, ops::Integers weights, Value bias,
                      const ops::Requantization& output);

}  // namespace mlpk::import::lite
