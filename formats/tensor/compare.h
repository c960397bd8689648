// The one rule by which results are held against expected ones: for `run --expect`, test vectors and
// `--check`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/tensor/tensor.h"

namespace mlpk {

// An element may differ by absolute + relative * |expected| + share * max(|expected|, scale_of(expected)).
// Booleans and integers of over 16 bits must be equal all the same. NaN agrees with NaN.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
  double share = 0;
};

// Sums round at the size of their terms, so an error scales with the whole tensor and not with one element.
// This is its largest finite magnitude without the outliers among floats, such as the -1e9 of a mask. Those
// are over 100 times the mean of the smaller magnitudes, and are either fewer than those or within a factor
// of 2 of each other. Leaving them out never takes the scale below 1.
double scale_of(const Tensor& expected);

struct Comparison {
  Tensor found;
  Tensor expected;
  std::vector<int64_t> elements;  // that differ by more than is allowed, in ascending order
  double largest = 0;             // of all differences; infinite where only one side is a number

  // Of those elements, the one that is furthest off.
  int64_t worst = 0;
  double worst_difference = 0;
  double worst_allowed = 0;
};

// Element by element. The tensors have one size, and any shapes and types.
Comparison compare_elements(const Tensor& found, const Tensor& expected, const Tolerance& tolerance);

// None if the types and shapes are equal and the elements agree. Where the former differ, it lists no
// elements.
std::optional<Comparison> find_difference(const Tensor& found, const Tensor& expected,
                                          const Tolerance& tolerance);

// "2 of 8 in f32[2,4]; at [0,3] expected 0.5 within 0.001, found 0.75"
std::string to_string(const Comparison& difference);

}  // namespace mlpk
