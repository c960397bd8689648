// Where a tensor is further from the expected one than is allowed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/manifest.h"
#include "formats/tensor.h"

namespace mlpk::check {

struct Difference {
  Tensor actual;
  Tensor expected;
  double allowed = 0;
  std::vector<int64_t> elements;  // in ascending order; none if the shapes differ
};

// As for test vectors: the tolerance is for floats and for integers of up to 16 bits.
std::optional<Difference> compare(const Tensor& actual, const Tensor& expected,
                                  const manifest::Tolerance& tolerance);

// "2 of 8 in f32[2,4]; at [0,3] expected 0.5 within 0.001, found 0.75"
std::string to_string(const Difference& difference);

}  // namespace mlpk::check
