// What the writer and the reader of a package's test vectors must agree on.
#pragma once

#include "formats/package/manifest.h"
#include "formats/tensor/compare.h"
#include "formats/tensor/tensor.h"

namespace mlpk {

// The same values on every machine and in every release: element i comes from output i of SplitMix64.
// Floats are uniform in [low, high), and integers and booleans in [low, high].
Tensor seeded_tensor(DType dtype, const manifest::TestInput& input);

// Elements 0, stride, 2 * stride, ... as a vector; or the tensor itself for a stride of 1.
Tensor every_nth(const Tensor& tensor, int64_t stride);

inline Tolerance tolerance_from(const manifest::Tolerance& stored) {
  return {.absolute = stored.absolute, .share = stored.relative};
}

}  // namespace mlpk
