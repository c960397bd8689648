// What the writer and the reader of a package's test vectors must agree on.
#pragma once

#include <optional>
#include <string>

#include "formats/manifest.h"
#include "formats/tensor.h"

namespace mlpk {

// The same values on every machine and in every release: element i comes from output i of SplitMix64.
// Floats are uniform in [low, high), and integers and booleans in [low, high].
Tensor seeded_tensor(DType dtype, const manifest::TestInput& input);

// Elements 0, stride, 2 * stride, ... as a vector; or the tensor itself for a stride of 1.
Tensor every_nth(const Tensor& tensor, int64_t stride);

// How far an element may be from the expected one, and whether it is within that. NaN agrees with NaN.
double allowed_error(const Tensor& expected, const manifest::Tolerance& tolerance);
bool agrees_at(const Tensor& actual, const Tensor& expected, int64_t index, double allowed);

// Describes the first element that is outside the tolerance, if there is one. The tolerance is for floats
// and for integers of up to 16 bits, which is how quantised values come out; all else must be equal.
std::optional<std::string> find_difference(const Tensor& actual, const Tensor& expected,
                                           const manifest::Tolerance& tolerance);

// An element as people read it: "0.25", "-3", "true".
std::string element_text(const Tensor& tensor, int64_t index);

}  // namespace mlpk
