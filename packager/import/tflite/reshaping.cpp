// Operators that give, change or fill a shape.
#include <algorithm>
#include <cmath>

#include "packager/import/tflite/quantized.h"
#include "packager/ops/movement.h"

namespace mlpk::import::lite {
namespace {

// The shape that the model sees, without the axis that holds the two parts of a complex number.
Shape model_shape(const Context& c) {
  Shape shape = c.input(0).shape();
  if (c.input_info(0).type == tflite::kComplex64 && !shape.empty()) shape.pop_back();
  return shape;
}

void give_reshaped(Context& c, Shape shape) {
  if (c.input_info(0).type == tflite::kComplex64) shape.emplace_back(2);
  c.output(c.builder().reshape(c.input(0), shape));
}

Shape checked_shape(const Context& c, Shape shape) {
  for (const Dim& size : shape) c.builder().require_le(0, size, "zero and a size");
  return shape;
}

// The shape is the second input or, in old files, an option. In the oldest, [0] stands for a scalar.
void reshape(Context& c) {
  Shape shape =
      ir::to_shape(c.options().has("new_shape") ? c.options().integers("new_shape") : c.output_info().shape);
  if (c.has(1) && c.input(1).rank() == 1) shape = c.sizes(1);
  const Dim count = ir::product(model_shape(c));
  if (shape == Shape{0} && count == 1) shape.clear();
  if (const auto rest = std::ranges::find(shape, Dim(-1)); rest != shape.end()) {
    *rest = 1;
    const Dim others = ir::product(checked_shape(c, shape));
    *rest = exact_div(count, others).value_or(floor_div(count, others));
  }
  give_reshaped(c, checked_shape(c, shape));
}

void squeeze(Context& c) {
  const Shape shape = model_shape(c);
  Axes named;
  for (const int64_t axis : c.options().integers("squeeze_dims"))
    named.push_back(ir::normalize_axis(axis, static_cast<int>(shape.size())));
  Shape kept;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (named.empty() && !shape[axis].is_constant() && shape[axis].lower() <= 1) {
      fail(
          "it names no axes, so its result has another rank when {} is 1\n"
          "  give that dimension one size, or a range that starts at 2",
          to_string(shape[axis]));
    }
    if (named.empty() ? shape[axis] != 1 : !contains(named, axis)) kept.push_back(shape[axis]);
  }
  give_reshaped(c, kept);
}

void expand_dims(Context& c) {
  c.output(c.builder().unsqueeze(c.input(0), c.axis(1, c.input(0).rank() + 1)));
}

void transpose(Context& c) {
  Axes order;
  for (const int64_t axis : c.ints(1)) order.push_back(ir::normalize_axis(axis, c.input(0).rank()));
  c.output(c.builder().transpose(c.input(0), order));
}

void give_sizes(Context& c, const Shape& sizes) {
  c.output(c.builder().cast(c.builder().sizes(sizes), c.output_dtype()));
}

void shape(Context& c) { give_sizes(c, model_shape(c)); }
void rank(Context& c) { c.output(c.builder().scalar(DType::I32, c.input(0).rank())); }
void broadcast_args(Context& c) { give_sizes(c, c.builder().broadcast_shapes(c.sizes(0), c.sizes(1))); }
void broadcast_to(Context& c) { c.output(c.builder().broadcast(c.input(0), checked_shape(c, c.sizes(1)))); }
void fill(Context& c) { c.output(c.builder().broadcast(c.input(1, 0), checked_shape(c, c.sizes(0)))); }
void zeros_like(Context& c) { c.output(c.builder().full(c.input(0).dtype(), c.input(0).shape(), 0)); }

void tile(Context& c) {
  c.output(ops::tile(c.builder(), c.input(0), checked_shape(c, c.sizes(1, c.input(0).rank()))));
}

void range(Context& c) {
  Builder& b = c.builder();
  const auto number = [&](int index) {
    c.input(index, 0);
    return c.constant(index).as_double(0);
  };
  const double step = number(2);
  const bool is_whole = is_integer(c.input(0).dtype());
  if (!(std::abs(step) > 0) || (is_whole && (std::abs(step) < 1 || std::abs(step) > INT32_MAX)))
    fail("its step is {}", step);
  Dim count;
  if (is_whole) {
    count = ceil_div((c.size(1) - c.size(0)) * (step > 0 ? 1 : -1), std::abs(static_cast<int32_t>(step)));
  } else {
    const double steps = std::ceil(static_cast<float>(number(1) - number(0)) / static_cast<float>(step));
    if (!(std::abs(steps) < INT32_MAX)) fail("it has {} elements", steps);
    count = static_cast<int64_t>(steps);
  }
  c.output(b.add(b.mul(b.cast(b.iota(max(count, 0)), c.input(0).dtype()), c.input(2)), c.input(0, 0)));
}

void depth_to_space(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0, 4);
  const Dim block = c.positive_option("block_size", "block size");
  const Dim depth = floor_div(x.dim(3), block * block);
  const Value blocks = b.reshape(x, {x.dim(0), x.dim(1), x.dim(2), block, block, depth});
  c.output(b.reshape(b.transpose(blocks, {0, 1, 3, 2, 4, 5}),
                     {x.dim(0), x.dim(1) * block, x.dim(2) * block, depth}));
}

void space_to_depth(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0, 4);
  const Dim block = c.positive_option("block_size", "block size");
  const Dim height = floor_div(x.dim(1), block);
  const Dim width = floor_div(x.dim(2), block);
  const Value blocks = b.reshape(x, {x.dim(0), height, block, width, block, x.dim(3)});
  c.output(b.reshape(b.transpose(blocks, {0, 1, 3, 2, 4, 5}),
                     {x.dim(0), height, width, x.dim(3) * block * block}));
}

// Both operators between space and batch go through [batch, size, block, size, block, ..., channels].
struct Blocks {
  Shape sizes;
  Shape before = {0};  // the padding or cropping on each axis of the tensor
  Shape after = {0};
  Axes to_batch;  // the order that puts the blocks in front
};

Blocks blocks_of(const Context& c) {
  const int axes = c.input(0).rank() - 2;
  if (axes < 1) fail("its input needs a spatial axis");
  Blocks blocks = {c.sizes(1, axes)};
  const Shape edges = checked_shape(c, c.sizes(2, 2 * blocks.sizes.size()));
  for (int axis = 0; axis < axes; ++axis) {
    c.builder().require_le(1, blocks.sizes[axis], "one and a block's size");
    blocks.before.push_back(edges[2L * axis]);
    blocks.after.push_back(edges[2L * axis + 1]);
    blocks.to_batch.push_back(2 * axis + 2);
  }
  blocks.before.emplace_back(0);
  blocks.after.emplace_back(0);
  blocks.to_batch.push_back(0);
  for (int axis = 0; axis <= axes; ++axis) blocks.to_batch.push_back(2 * axis + 1);
  return blocks;
}

void space_to_batch(Context& c) {
  Builder& b = c.builder();
  const Blocks blocks = blocks_of(c);
  const Value x =
      b.pad(c.input(0), blocks.before, blocks.after, c.is_quantized() ? c.output_affine().zero : 0.0);
  Shape split = {x.dim(0)};
  Shape result = x.shape();
  result[0] = x.dim(0) * ir::product(blocks.sizes);
  for (size_t axis = 0; axis < blocks.sizes.size(); ++axis) {
    result[axis + 1] = floor_div(result[axis + 1], blocks.sizes[axis]);
    split.insert(split.end(), {result[axis + 1], blocks.sizes[axis]});
  }
  split.push_back(x.dim(-1));
  c.output(b.reshape(b.transpose(b.reshape(x, split), blocks.to_batch), result));
}

void batch_to_space(Context& c) {
  Builder& b = c.builder();
  const Blocks blocks = blocks_of(c);
  Shape whole = c.input(0).shape();
  whole[0] = floor_div(whole[0], ir::product(blocks.sizes));
  Shape split = blocks.sizes;
  split.insert(split.end(), whole.begin(), whole.end());
  Shape cropped = whole;
  for (size_t axis = 1; axis <= blocks.sizes.size(); ++axis) {
    whole[axis] = whole[axis] * blocks.sizes[axis - 1];
    cropped[axis] = whole[axis] - blocks.before[axis] - blocks.after[axis];
  }
  const Value x = b.reshape(b.transpose(b.reshape(c.input(0), split), ir::inverse(blocks.to_batch)), whole);
  c.output(b.slice(x, blocks.before, Ints(x.rank(), 1), checked_shape(c, cropped)));
}

}  // namespace

std::vector<Operator> reshaping_operators() {
  return {
      Operator("BATCH_TO_SPACE_ND", batch_to_space).moves().known("block shape, crops"),
      Operator("BROADCAST_ARGS", broadcast_args).moves().known("both shapes"),
      Operator("BROADCAST_TO", broadcast_to).moves().known("shape"),
      Operator("DEPTH_TO_SPACE", depth_to_space).options("DepthToSpace").moves(),
      Operator("EXPAND_DIMS", expand_dims).moves().known("axis"),
      Operator("FILL", fill).moves().known("shape"),
      Operator("RANGE", range).moves().known("start, limit, step"),
      Operator("RANK", rank).moves(),
      Operator("RESHAPE", reshape).options("Reshape").moves().complex().known("shape"),
      Operator("SHAPE", shape).options("Shape").moves().complex(),
      Operator("SPACE_TO_BATCH_ND", space_to_batch).moves().known("block shape, padding"),
      Operator("SPACE_TO_DEPTH", space_to_depth).options("SpaceToDepth").moves(),
      Operator("SQUEEZE", squeeze).options("Squeeze").moves().complex(),
      Operator("TILE", tile).moves().known("repeats"),
      Operator("TRANSPOSE", transpose).moves().known("permutation"),
      Operator("ZEROS_LIKE", zeros_like).moves(),
  };
}

}  // namespace mlpk::import::lite
