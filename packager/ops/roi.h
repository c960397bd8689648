// Pooling regions of interest of an image batch [N, C, H, W] into [regions, C, height, width].
#pragma once

#include "packager/ops/ir_names.h"

namespace mlpk::ops {

struct Regions {
  ir::Value boxes;   // [regions, 4]: low x, low y, high x, high y
  ir::Value images;  // [regions]: positions in the batch
  double scale = 1;  // from the boxes' units to elements
  int64_t height = 1;
  int64_t width = 1;
};

struct RoiSampling {
  int64_t samples = 0;     // on each axis of a bin; 0 takes one for each element that the bin spans
  bool half_pixel = true;  // otherwise boxes are not shifted, and span at least one element
  bool largest = false;    // the largest of the samples' weighted corners, instead of the samples' mean
};

// Each bin combines bilinear samples on a regular grid.
ir::Value roi_align(ir::Builder& b, ir::Value x, const Regions& regions, const RoiSampling& sampling);

// Boxes are rounded to elements. Each bin is the largest element that it touches, or 0 if there is none.
ir::Value roi_max_pool(ir::Builder& b, ir::Value x, const Regions& regions);

}  // namespace mlpk::ops
