#include "packager/import/onnx/linear.h"
#include "packager/ops/movement.h"
#include "packager/ops/roi.h"
#include "packager/ops/sample.h"

namespace mlpk::import {

namespace {

void grid_sample(Context& c) {
  // Opset 20 dropped the "bi" from the names.
  const std::string mode = c.choice_attr("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  const auto outside = c.enum_attr<ops::Outside>("padding_mode", {"zeros", "border", "reflection"});
  ops::GridSampling sampling = {.outside = outside, .align_corners = c.flag_attr("align_corners")};
  if (mode == "nearest") sampling.interpolation = ops::Interpolation::Nearest;
  if (mode.ends_with("cubic")) sampling.interpolation = ops::Interpolation::Cubic;
  c.output(ops::grid_sample(c.builder(), c.input(0), c.input(1), sampling));
}

void affine_grid(Context& c) {
  const Shape size = c.sizes(1);
  if (size.size() < 3) fail("size has {} elements; expected N, C and the spatial sizes", size.size());
  c.builder().require_eq(c.input(0, 3).dim(0), size[0], "the batch sizes of theta and size");
  const Shape spatial(size.begin() + 2, size.end());
  c.output(ops::affine_grid(c.builder(), c.input(0), spatial, c.flag_attr("align_corners")));
}

void roi_align(Context& c) {
  const ops::Regions regions = {c.input(1), c.input(2), c.float_attr("spatial_scale", 1),
                                c.int_attr("output_height", 1), c.int_attr("output_width", 1)};
  const ops::RoiSampling sampling = {
      .samples = c.int_attr("sampling_ratio", 0),
      .half_pixel = c.opset() >= 16 && c.choice_attr("coordinate_transformation_mode",
                                                     {"half_pixel", "output_half_pixel"}) == "half_pixel",
      .largest = c.choice_attr("mode", {"avg", "max"}) == "max"};
  c.output(ops::roi_align(c.builder(), c.input(0), regions, sampling));
}

void max_roi_pool(Context& c) {
  Builder& b = c.builder();
  const Value rois = c.input(1, 2);
  const Ints pooled = c.ints_attr("pooled_shape");
  if (pooled.size() != 2) fail("pooled_shape has {} elements; expected 2", pooled.size());
  b.require_eq(rois.dim(1), 5, "the columns of rois and 5");
  const ops::Regions regions = {b.slice(rois, 1, 1, 4), b.cast(b.flatten(b.slice(rois, 1, 0, 1)), DType::I64),
                                c.float_attr("spatial_scale", 1), pooled[0], pooled[1]};
  c.output(ops::roi_max_pool(b, c.input(0), regions));
}

void deform_conv(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  if (x.rank() < 3) fail("X is {}; expected [N,C] and spatial axes", to_string(x.type()));
  const Value weights = c.input(1, x.rank());
  const Value offsets = c.input(2, x.rank());
  const ops::PlacedWindow placed = ops::place_window(b, read_window(c, read_taps(c, weights)),
                                                     Shape(x.shape().begin() + 2, x.shape().end()));
  for (int axis = 2; axis < x.rank(); ++axis) {
    b.require_eq(offsets.dim(axis), placed.result[axis - 2], "the sizes of the offsets and the result");
  }
  Value y = ops::deformable_conv(b, x,
                                 {weights, offsets, c.optional_input(4), placed.window,
                                  c.int_attr("group", 1), c.int_attr("offset_group", 1)});
  if (c.has_input(3)) y = b.add(y, ops::along_axis(b, c.input(3, 1), 1, y.rank()));
  c.output(y);
}

// Joins the taps on one axis with the blocks on a later one. The taps of a stride lie side by side, and each
// further stride of them is added one block later.
Value overlapped(Builder& b, Value x, int taps, int blocks, int64_t stride) {
  const Dim parts = ceil_div(x.dim(taps), stride);
  Value sum;
  for (int64_t part = 0; part < parts.upper(); ++part) {
    const Dim count = min(x.dim(taps) - part * stride, stride);
    Shape before(x.rank(), 0);
    Shape after = before;
    before[blocks] = part;
    after[blocks] = parts - 1 - part;
    after[taps] = stride - count;
    const Value term = b.pad(b.slice(x, taps, part * stride, count), before, after, 0.0);
    sum = sum ? b.add(sum, term) : term;
  }
  Shape shape = sum.shape();
  shape[blocks] = shape[blocks] * stride;
  shape.erase(shape.begin() + taps);
  return b.reshape(b.move_axis(sum, taps, blocks), shape);
}

bool overlaps_little(const ops::PlacedWindow& placed) {
  constexpr int64_t kMostParts = 16;
  for (size_t i = 0; i < placed.taps.size(); ++i) {
    const int64_t stride = placed.window.strides[i];
    if (placed.window.dilations[i] != 1 || placed.taps[i] > kMostParts * stride ||
        stride > kMostParts * placed.taps[i])
      return false;
  }
  return true;
}

// Adds each block into a padded image, in the space [N, C, taps..., block positions...], and crops that.
void col2im(Context& c) {
  Builder& b = c.builder();
  const Value columns = c.input(0, 3);
  const Shape image = c.sizes(1);
  const Ints taps = c.constant_ints(2);
  if (taps.size() != image.size()) {
    fail("block_shape has {} elements and image_shape {}; expected as many", taps.size(), image.size());
  }
  const ops::PlacedWindow placed = ops::place_window(b, read_window(c, taps), image);
  const Shape block = ir::to_shape(taps);
  const auto channels = exact_div(columns.dim(1), product(block));
  if (!channels) fail("{} does not hold whole blocks of {}", to_string(columns.type()), ir::to_string(block));

  const int axes = static_cast<int>(image.size());
  Shape space = {columns.dim(0), *channels};
  Shape padded = space;
  Shape result = space;
  space.insert(space.end(), block.begin(), block.end());
  space.insert(space.end(), placed.result.begin(), placed.result.end());
  if (columns.dtype() == DType::F32 && overlaps_little(placed)) {
    Value sums = b.reshape(columns, space);
    Shape before = {0, 0};
    Shape after = before;
    for (int i = 0; i < axes; ++i) {
      sums = overlapped(b, sums, 2, 2 + axes, placed.window.strides[i]);
      before.push_back(-placed.window.before[i]);
      after.push_back(image[i] + placed.window.before[i] - sums.dim(1 + axes));
    }
    return c.output(b.pad(sums, before, after, 0.0));
  }
  const int rank = static_cast<int>(space.size());
  Axes follows = {0, 1};
  Shape starts = {0, 0};
  Values indices;
  for (int i = 0; i < axes; ++i) {
    const Value corner =
        b.mul(b.iota(placed.result[i], 2 + axes + i, rank), b.size(placed.window.strides[i]));
    const Value tap = b.mul(b.iota(taps[i], 2 + i, rank), b.size(placed.window.dilations[i]));
    indices.push_back(b.add(corner, tap));
    follows.push_back(ir::kIndexed);
    starts.push_back(placed.window.before[i]);
    padded.push_back(placed.window.before[i] + image[i] + placed.after[i]);
    result.push_back(image[i]);
  }
  const Value blocks = b.reshape(columns, space);
  const Reduction add = columns.dtype() == DType::Bool ? Reduction::Max : Reduction::Sum;
  const Value sums = b.scatter(b.full(columns.dtype(), padded, 0), follows, indices, blocks, add);
  c.output(b.slice(sums, starts, Ints(starts.size(), 1), result));
}

}  // namespace

std::vector<Operator> sampling_operators() {
  return {
      Operator("GridSample", grid_sample).since(16).type_sensitive(),
      Operator("AffineGrid", affine_grid).since(20).known_inputs({{1, "size"}}),
      Operator("RoiAlign", roi_align).since(10),
      Operator("MaxRoiPool", max_roi_pool),
      Operator("DeformConv", deform_conv).since(19),
      Operator("Col2Im", col2im).since(18).known_inputs({{1, "image_shape"}, {2, "block_shape"}}),
      Operator("GridSample", grid_sample).in(kMicrosoftDomain).type_sensitive(),
  };
}

}  // namespace mlpk::import
