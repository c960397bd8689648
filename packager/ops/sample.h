// Reading a tensor between its elements, and the operations that do so at positions taken from data.
#pragma once

#include "packager/ops/ir_names.h"

namespace mlpk::ops {

enum class Interpolation : uint8_t { Nearest, Linear, Cubic };

// The weight of an element at `distance` (of either sign) from the position read, for Linear and Cubic.
// `cubic_slope` is the free coefficient of Keys' kernel: its slope at distance 1.
ir::Value interpolation_weight(ir::Builder& b, Interpolation interpolation, ir::Value distance,
                               double cubic_slope);

// How far that weight reaches on each side, in elements.
inline int64_t interpolation_radius(Interpolation interpolation) {
  return interpolation == Interpolation::Cubic ? 2 : 1;
}

// A size as a float scalar.
ir::Value real_size(ir::Builder& b, const ir::Dim& size, DType dtype);

// Whole-numbered floats as i32 indices within [0, size).
ir::Value clamped_index(ir::Builder& b, ir::Value position, const ir::Dim& size);

// What lies beyond a tensor's edge, in the order of ONNX's names for it.
enum class Outside : uint8_t { Zeros, Border, Reflection };

struct GridSampling {
  Interpolation interpolation = Interpolation::Linear;
  Outside outside = Outside::Zeros;
  bool align_corners = false;  // -1 and 1 are the centres of the outermost elements, not their far edges
};

// [N, C, spatial...] at `grid` [N, result..., axes] -> [N, C, result...]. The grid's coordinates run from
// -1 to 1, and list the innermost axis first.
ir::Value grid_sample(ir::Builder& b, ir::Value x, ir::Value grid, const GridSampling& sampling);

// The grid for grid_sample that the matrices `theta` [N, axes, axes + 1] make of a regular one.
ir::Value affine_grid(ir::Builder& b, ir::Value theta, const ir::Shape& spatial, bool align_corners);

// A convolution whose taps are moved by `offsets`, read by linear interpolation. Channels come first.
struct DeformableConv {
  ir::Value weights;  // [M, C / groups, taps...]
  ir::Value offsets;  // [N, offset_groups * taps * axes, result...]
  ir::Value mask;     // [N, offset_groups * taps, result...]; may be absent
  ir::Window window;
  int64_t groups = 1;
  int64_t offset_groups = 1;
};
ir::Value deformable_conv(ir::Builder& b, ir::Value x, const DeformableConv& conv);

}  // namespace mlpk::ops
