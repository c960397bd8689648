// Resizing, one axis at a time. Each axis is a few gathers and a weighted sum, whose indices and weights
// depend only on sizes and so fold to small constants. Positions are worked out in float32, as the common
// runtimes do, so that a position on the edge between two elements falls the same way.
#pragma once

#include <optional>
#include <vector>

#include "packager/ops/sample.h"

namespace mlpk::ops {

// Where in the input the result's element i lies. This and Rounding have the order of ONNX's names for them.
enum class Alignment : uint8_t {
  HalfPixel,           // (i + 0.5) / scale - 0.5
  HalfPixelSymmetric,  // the same, centred where the result's length was rounded
  HalfPixelOrFirst,    // the same, but 0 for a result of one element
  Corners,             // the first and last elements coincide
  Asymmetric,          // i / scale
  HalfPixelUnshifted,  // (i + 0.5) / scale
  Crop,                // they lie at `start` and `end`
};

enum class Rounding : uint8_t { HalfDown, HalfUp, Down, Up, UpWhenShrinking };

struct ResizedAxis {
  int axis = 0;
  ir::Dim length;                      // of the result
  ir::Value scale;                     // f32 scalar
  ir::Dim shrinkage = 1;               // at least 1 and 1 / scale; for antialiasing
  std::optional<int64_t> whole_scale;  // the scale, if it is known to be a whole number
  ir::Value start;                     // f32 scalars, as fractions of the input; for Alignment::Crop
  ir::Value end;
};

struct Resizing {
  Interpolation interpolation = Interpolation::Nearest;
  Alignment alignment = Alignment::HalfPixel;
  Rounding rounding = Rounding::HalfDown;  // for Interpolation::Nearest
  double cubic_slope = -0.75;
  bool antialias = false;
  bool exclude_outside = false;  // elements past the edge get no weight, instead of repeating the edge
  double fill = 0;               // where a crop leaves the input
};

// An axis given the result's length, or a positive scale that the length is rounded down from.
ResizedAxis resized_to(ir::Builder& b, ir::Value x, int axis, const ir::Dim& length);
ResizedAxis resized_by(ir::Builder& b, ir::Value x, int axis, float scale);

// Integers are interpolated as floats and rounded to nearest.
ir::Value resize(ir::Builder& b, ir::Value x, const std::vector<ResizedAxis>& axes, const Resizing& resizing);

}  // namespace mlpk::ops
