// Random numbers as a function of a key and of each element's position, so that no thread waits for another.
// The hash is SplitMix64's. Everything after it is exact, so every target gives the same bits.
#pragma once

#include "packager/ops/ir_names.h"

namespace mlpk::ops {

// A new key, from a key and a number. All three are i64 scalars.
ir::Value mix(ir::Builder& b, ir::Value key, ir::Value number);

// From `low` up to `high`, in as many steps as the type has below 1, and at most 2^29.
ir::Value random_uniform(ir::Builder& b, ir::Value key, const ir::Shape& shape, DType dtype, float low = 0,
                         float high = 1);

// Within 1e-4 of the quantile of 31 random bits, and so out to 6.2 deviations.
ir::Value random_normal(ir::Builder& b, ir::Value key, const ir::Shape& shape, DType dtype, float mean,
                        float deviation);

}  // namespace mlpk::ops
