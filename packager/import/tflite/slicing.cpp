// Operators that cut tensors up, join them or pad them.
#include <algorithm>

#include "packager/import/tflite/quantized.h"
#include "packager/ops/movement.h"

namespace mlpk::import::lite {
namespace {

Values all_inputs(const Context& c) {
  Values parts = {in_output_scale(c, 0)};
  for (int i = 1; i < c.input_count(); ++i) parts.push_back(in_output_scale(c, i));
  return parts;
}

void concatenation(Context& c) {
  if (activation_option(c) != Activation::None) fail("a fused activation is not supported");
  c.output(c.builder().concat(all_inputs(c), c.options().integer("axis")));
}

void pack(Context& c) { c.output(ops::stack(c.builder(), all_inputs(c), c.options().integer("axis"))); }

void unpack(Context& c) {
  Builder& b = c.builder();
  const int axis = ir::normalize_axis(c.options().integer("axis"), c.input(0).rank());
  b.require_eq(c.input(0).dim(axis), c.output_count(), "the unpacked axis and the number of outputs");
  for (int i = 0; i < c.output_count(); ++i) c.output(b.squeeze(b.slice(c.input(0), axis, i, 1), axis), i);
}

void give_parts(Context& c, Value x, int axis, const Shape& sizes) {
  const Values parts = ops::split(c.builder(), x, axis, sizes);
  for (int i = 0; i < c.output_count(); ++i) c.output(parts[i], i);
}

// (axis, input)
void split(Context& c) {
  const Value x = c.input(1);
  const int axis = c.axis(0, x.rank());
  give_parts(c, x, axis, Shape(c.output_count(), floor_div(x.dim(axis), c.output_count())));
}

// (input, sizes, axis). One size may be -1, for the rest.
void split_v(Context& c) {
  const Value x = c.input(0);
  const int axis = c.axis(2, x.rank());
  Shape sizes = c.sizes(1, c.output_count());
  if (const auto rest = std::ranges::find(sizes, Dim(-1)); rest != sizes.end()) {
    Dim others = 1;
    for (const Dim& size : sizes) others = others + size;
    *rest = x.dim(axis) - others;
  }
  give_parts(c, x, axis, sizes);
}

// A slice of a fixed size may start where the data says.
void slice(Context& c) {
  Builder& b = c.builder();
  Value x = c.input(0);
  Shape sizes = c.sizes(2, x.rank());
  const bool is_placed = c.translation().known.sizes(c.input(1)).has_value() || contains(sizes, Dim(-1));
  const Shape starts = is_placed ? c.sizes(1, x.rank()) : Shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (sizes[axis] == -1) sizes[axis] = x.dim(axis) - starts[axis];
    b.require_le(0, sizes[axis], "zero and a slice's size");
    if (is_placed || sizes[axis] == x.dim(axis)) continue;
    const Value start = b.cast(b.slice(c.input(1, 1), 0, axis, 1), DType::I64);
    x = b.take(x, b.add(b.iota(sizes[axis]), start), axis);
  }
  c.output(is_placed ? b.slice(x, starts, Ints(x.rank(), 1), sizes) : x);
}

// NumPy's indexing: entry i of the begins, ends and steps is whatever bit i of the masks says.
void strided_slice(Context& c) {
  constexpr int64_t kFar = INT32_MAX;
  Builder& b = c.builder();
  Value x = c.input(0);
  const Ints steps = c.ints(3);
  const int count = static_cast<int>(steps.size());
  if (count > 31 || contains(steps, 0)) fail("it has a step of 0, or too many steps");
  const auto is = [&](std::string_view mask, int entry) {
    return ((c.options().integer(mask) >> entry) & 1) != 0;
  };
  const auto bound = [&](int input, int entry) { return c.sizes(input, count)[entry]; };
  int axis = 0;
  for (int entry = 0; entry < count; ++entry) {
    if (is("ellipsis_mask", entry)) {
      axis = x.rank();
      for (int later = entry + 1; later < count; ++later) axis -= is("new_axis_mask", later) ? 0 : 1;
    } else if (is("new_axis_mask", entry)) {
      x = b.unsqueeze(x, axis++);
    } else if (axis < 0 || axis >= x.rank()) {
      fail("it indexes more axes than its input {} has", to_string(c.input(0).type()));
    } else if (is("shrink_axis_mask", entry) && !c.translation().known.sizes(c.input(1))) {
      x = b.take(x, b.squeeze(b.slice(c.input(1, 1), 0, entry, 1), 0), axis);
    } else if (is("shrink_axis_mask", entry)) {
      const Dim index = is("begin_mask", entry) ? 0 : bound(1, entry);
      x = b.squeeze(b.slice(x, axis, index.upper() < 0 ? index + x.dim(axis) : index, 1), axis);
    } else {
      const int64_t onward = steps[entry] > 0 ? kFar : -kFar;
      const Dim begin = is("begin_mask", entry) ? -onward : bound(1, entry);
      const bool is_offset = c.options().flag("offset") && !is("end_mask", entry);
      x = ops::slice_between(b, x, axis, begin, is("end_mask", entry) || is_offset ? onward : bound(2, entry),
                             steps[entry]);
      if (is_offset) {  // which counts from where the slice starts, and never from the axis's end
        const Dim distance = steps[entry] > 0 ? bound(2, entry) : -bound(2, entry);
        x = b.slice(x, axis, 0, min(max(ceil_div(distance, std::abs(steps[entry])), 0), x.dim(axis)));
      }
      ++axis;
    }
  }
  c.output(x);
}

// The starts are moved so that the update fits.
void dynamic_update_slice(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  const Value update = c.input(1, x.rank());
  Values indices;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Value given = b.cast(b.slice(c.input(2, 1), 0, axis, 1), DType::I64);
    const Value start = b.clamp(given, 0.0, b.size(x.dim(axis) - update.dim(axis)));
    indices.push_back(b.add(b.iota(update.dim(axis), axis, x.rank()), start));
  }
  c.output(b.scatter(x, Axes(x.rank(), ir::kIndexed), indices, update, Reduction::Replace));
}

void reverse(Context& c) {
  Value x = c.input(0);
  for (const int64_t axis : c.ints(1)) x = c.builder().reverse(x, ir::normalize_axis(axis, x.rank()));
  c.output(x);
}

// The amounts before and after each axis.
std::pair<Shape, Shape> paddings(const Context& c) {
  const Shape pairs = c.sizes(1, 2 * c.input(0).shape().size());
  std::pair<Shape, Shape> sides;
  for (size_t i = 0; i < pairs.size(); ++i) {
    c.builder().require_le(0, pairs[i], "zero and an amount of padding");
    (i % 2 == 0 ? sides.first : sides.second).push_back(pairs[i]);
  }
  return sides;
}

void pad(Context& c) {
  Builder& b = c.builder();
  const auto [before, after] = paddings(c);
  const Value x = c.input(0);
  c.output(b.pad(x, before, after,
                 c.has(2) ? b.reshape(c.input(2), {})
                          : b.scalar(x.dtype(), c.is_quantized() ? c.output_affine().zero : 0)));
}

// The symmetric mode repeats the edge, and the reflecting one does not.
void mirror_pad(Context& c) {
  Builder& b = c.builder();
  const auto [before, after] = paddings(c);
  const int64_t edge = c.options().flag("mode") ? 0 : 1;
  Value x = c.input(0);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto mirrored = [&](const Dim& start, const Dim& count) {
      return b.reverse(b.slice(x, axis, start, count), axis);
    };
    Values parts = {x};
    if (before[axis] != 0) parts.insert(parts.begin(), mirrored(edge, before[axis]));
    if (after[axis] != 0) parts.push_back(mirrored(x.dim(axis) - edge - after[axis], after[axis]));
    x = b.concat(parts, axis);
  }
  c.output(x);
}

}  // namespace

std::vector<Operator> slicing_operators() {
  return {
      Operator("CONCATENATION", concatenation).options("Concatenation").moves().limit("no fused activation"),
      Operator("DYNAMIC_UPDATE_SLICE", dynamic_update_slice).moves(),
      Operator("MIRROR_PAD", mirror_pad).options("MirrorPad").moves().known("padding"),
      Operator("PACK", pack).options("Pack").moves(),
      Operator("PAD", pad).moves().known("padding"),
      Operator("PADV2", pad).moves().known("padding"),
      Operator("REVERSE_V2", reverse).moves().known("axes"),
      Operator("SLICE", slice).moves().known("size"),
      Operator("SPLIT", split).options("Split").moves().known("axis"),
      Operator("SPLIT_V", split_v).options("SplitV").moves().known("sizes, axis"),
      Operator("STRIDED_SLICE", strided_slice)
          .options("StridedSlice")
          .moves()
          .known("steps, bounds of ranges"),
      Operator("UNPACK", unpack).options("Unpack").moves(),
  };
}

}  // namespace mlpk::import::lite
