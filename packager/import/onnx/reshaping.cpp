// Operators that read a shape, or give the same elements another one.
#include <algorithm>

#include "packager/import/onnx/context.h"
#include "packager/import/onnx/unsure_rank.h"
#include "packager/ops/movement.h"

namespace mlpk::import {
namespace {

void identity(Context& c) {
  if (!c.has_input(0)) fail("it has no input");
  c.output(c.datum(0));
}

const Shape& input_shape(Context& c) {
  return (c.datum(0).holds_strings() ? c.datum(0).value : c.input(0)).shape();
}

void shape(Context& c) {
  const Shape& dims = input_shape(c);
  const int64_t rank = std::ssize(dims);
  const auto position = [&](int64_t given) {
    return std::clamp<int64_t>(given < 0 ? given + rank : given, 0, rank);
  };
  const int64_t start = position(c.int_attr("start", 0));
  const int64_t end = std::max(position(c.int_attr("end", rank)), start);
  c.output(c.builder().sizes({dims.begin() + start, dims.begin() + end}));
}

void size(Context& c) { c.output(c.builder().size(ir::product(input_shape(c)))); }

// The size that -1 stands for. Sizes that both shapes have cancel first, so that it stays simple, and is
// still defined when one of them is zero.
Dim remaining_size(Shape from, const Shape& others) {
  Dim divisor = 1;
  for (const Dim& dim : others) {
    const auto same = std::ranges::find(from, dim);
    if (same != from.end()) {
      from.erase(same);
    } else {
      divisor = divisor * dim;
    }
  }
  const Dim total = ir::product(from);
  if (divisor == 0) fail("its shape has both 0 and -1, so the size for -1 is not defined");
  return exact_div(total, divisor).value_or(floor_div(total, divisor));
}

void reshape(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  Shape shape = c.opset() < 5 ? ir::to_shape(c.ints_attr("shape")) : c.sizes(1);
  const bool zero_copies = !c.flag_attr("allowzero");
  Shape others;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == -1) continue;
    if (shape[axis] == 0 && zero_copies) shape[axis] = x.dim(ir::normalize_axis(axis, x.rank()));
    b.require_le(0, shape[axis], "zero and a size of the new shape");
    others.push_back(max(shape[axis], 0));
  }
  if (others.size() + 1 < shape.size()) fail("its shape {} has more than one -1", to_string(shape));
  if (others.size() < shape.size()) *std::ranges::find(shape, Dim(-1)) = remaining_size(x.shape(), others);
  c.output(b.reshape(x, shape));
}

void flatten(Context& c) {
  const Value x = c.input(0);
  const int axis = c.int_attr("axis", 1) == x.rank() ? x.rank() : c.axis_attr("axis", 1, x.rank());
  const std::span<const Dim> dims = x.shape();
  c.output(c.builder().reshape(x, {ir::product(dims.first(axis)), ir::product(dims.subspan(axis))}));
}

void squeeze_all(Context& c) {
  Shape shape = c.input(0).shape();
  std::erase(shape, 1);
  UnsureRank doubt = {c.builder().origin()};
  for (const Dim& size : shape) {
    const bool may_be_one = size.lower() <= 1 && size.upper() >= 1;
    if (may_be_one) doubt.sizes.push_back(size);
    doubt.last_axes = may_be_one ? 0 : doubt.last_axes + 1;
  }
  Datum result = c.builder().reshape(c.input(0), shape);
  if (!doubt.sizes.empty()) result.unsure_rank = std::make_shared<const UnsureRank>(std::move(doubt));
  c.output(result);
}

void squeeze(Context& c) {
  Value x = c.input(0);
  const Ints given = read_axes(c, 1, 13).value_or(Ints());
  if (given.empty()) return squeeze_all(c);
  Axes axes = normalize_axes(given, x.rank());
  std::ranges::sort(axes, std::greater());
  for (const int axis : axes) x = c.builder().squeeze(x, axis);
  c.output(x);
}

void unsqueeze(Context& c) {
  Value x = c.input(0);
  const Ints given = c.opset() < 13 ? c.ints_attr("axes") : c.constant_ints(1);
  Axes axes = normalize_axes(given, x.rank() + static_cast<int>(given.size()));
  std::ranges::sort(axes);
  for (const int axis : axes) x = c.builder().unsqueeze(x, axis);
  c.output(x);
}

void transpose(Context& c) {
  const Value x = c.input(0);
  Axes order = ir::all_axes(x.rank());
  std::ranges::reverse(order);
  if (c.has_attr("perm")) order = normalize_axes(c.ints_attr("perm"), x.rank());
  c.output(c.builder().transpose(x, order));
}

void expand(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  c.output(b.broadcast(x, b.broadcast_shapes(x.shape(), c.sizes(1))));
}

void tile(Context& c) {
  const Value x = c.input(0);
  Shape repeats(x.rank(), 1);
  if (c.opset() < 6) {
    repeats[ir::normalize_axis(c.constant_int(2), x.rank())] = c.size(1);
  } else {
    repeats = c.sizes(1);
  }
  c.output(ops::tile(c.builder(), x, repeats));
}

void depth_to_space(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0, 4);
  const Dim block = c.positive_attr("blocksize");
  const Dim depth = floor_div(x.dim(1), block * block);
  const Value blocks =
      c.choice_attr("mode", {"DCR", "CRD"}) == "DCR"
          ? b.transpose(b.reshape(x, {x.dim(0), block, block, depth, x.dim(2), x.dim(3)}), {0, 3, 4, 1, 5, 2})
          : b.transpose(b.reshape(x, {x.dim(0), depth, block, block, x.dim(2), x.dim(3)}),
                        {0, 1, 4, 2, 5, 3});
  c.output(b.reshape(blocks, {x.dim(0), depth, x.dim(2) * block, x.dim(3) * block}));
}

void space_to_depth(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0, 4);
  const Dim block = c.positive_attr("blocksize");
  const Dim height = floor_div(x.dim(2), block);
  const Dim width = floor_div(x.dim(3), block);
  const bool depth_first = c.opset() < 28 || c.choice_attr("mode", {"DCR", "CRD"}) == "DCR";
  const Value blocks = b.transpose(b.reshape(x, {x.dim(0), x.dim(1), height, block, width, block}),
                                   depth_first ? Axes{0, 3, 5, 1, 2, 4} : Axes{0, 1, 3, 5, 2, 4});
  c.output(b.reshape(blocks, {x.dim(0), x.dim(1) * block * block, height, width}));
}

}  // namespace

std::vector<Operator> reshaping_operators() {
  return {
      Operator("DepthToSpace", depth_to_space).moves(),
      Operator("Expand", expand).since(8).known_inputs({{1, "shape"}}).moves(),
      Operator("Flatten", flatten).moves(),
      Operator("Identity", identity).type_sensitive(),
      Operator("Reshape", reshape).known_inputs({{1, "shape"}}).moves(),
      Operator("Shape", shape).type_sensitive(),
      Operator("Size", size).type_sensitive(),
      Operator("SpaceToDepth", space_to_depth).moves(),
      Operator("Squeeze", squeeze).known_inputs({{1, "axes"}}).moves(),
      Operator("Tile", tile).until(5).known_inputs({{1, "tiles"}, {2, "axis"}}).moves(),
      Operator("Tile", tile).since(6).known_inputs({{1, "repeats"}}).moves(),
      Operator("Transpose", transpose).moves(),
      Operator("Unsqueeze", unsqueeze).known_inputs({{1, "axes"}}).moves(),
  };
}

}  // namespace mlpk::import
