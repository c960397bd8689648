// Operators that cut, join and pad.
#include "packager/import/onnx/context.h"
#include "packager/import/onnx/scope.h"
#include "packager/ops/movement.h"

namespace mlpk::import {
namespace {

// A slice's starts or ends. One that comes from data is first clamped to its axis, which bounds it.
std::vector<Dim> slice_positions(Context& c, int index, Value x, const Axes& axes) {
  Builder& b = c.builder();
  const Value given = b.reshape(b.cast(c.input(index), DType::I64), {std::ssize(axes)});
  if (auto sizes = c.known().sizes(given)) return std::move(*sizes);
  std::vector<Dim> positions;
  for (int i = 0; i < std::ssize(axes); ++i) {
    if (const auto size = c.translation().data_sizes.formula(given, i)) {
      positions.push_back(*size);
      continue;
    }
    const Value element = b.slice(given, 0, i, 1);
    const int64_t bound = x.dim(axes[i]).upper();
    const auto range = c.known().range(element);
    const int64_t least = range && range->min >= 0 ? 0 : -bound - 1;
    positions.push_back(b.bind(b.clamp(element, b.size(least), b.size(bound)), "position", least, bound));
  }
  return positions;
}

// Gives each axis whose size came from such positions one symbol, which is what a caller gets back.
Value with_own_sizes(Builder& b, Value x, size_t earlier_symbols) {
  Shape shape = x.shape();
  for (Dim& size : shape) {
    if (uses_later_symbol(size, earlier_symbols)) size = b.bind(b.size(size), "size", 0, size.upper());
  }
  return b.reshape(x, shape);
}

void slice(Context& c) {
  const size_t earlier_symbols = c.builder().graph().signature.symbols.size();
  Value x = c.input(0);
  const bool has_inputs = c.opset() >= 10 || c.op_type() == "DynamicSlice";
  const int64_t count = has_inputs ? c.input(1).type().size().upper() : std::ssize(c.ints_attr("starts"));
  if (count > x.rank()) fail("it has {} starts for {}", count, to_string(x.type()));
  const std::optional<Ints> given_axes = read_axes(c, 3, has_inputs ? 1 : 10);
  const Axes axes =
      given_axes ? normalize_axes(*given_axes, x.rank()) : ir::all_axes(static_cast<int>(count));
  const Ints steps = c.has_input(4) ? c.constant_ints(4) : Ints(count, 1);
  const std::vector<Dim> starts =
      has_inputs ? slice_positions(c, 1, x, axes) : ir::to_shape(c.ints_attr("starts"));
  const std::vector<Dim> ends =
      has_inputs ? slice_positions(c, 2, x, axes) : ir::to_shape(c.ints_attr("ends"));
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size()) {
    fail("it has {} starts, {} ends, {} axes and {} steps", starts.size(), ends.size(), axes.size(),
         steps.size());
  }
  for (size_t i = 0; i < axes.size(); ++i)
    x = ops::slice_between(c.builder(), x, axes[i], starts[i], ends[i], steps[i]);
  c.output(with_own_sizes(c.builder(), x, earlier_symbols));
}

void concat(Context& c) {
  const int axis = c.axis_attr("axis", c.opset() < 4 ? 1 : c.int_attr("axis"), c.input(0).rank());
  for (int index = 1; index < c.input_count(); ++index) c.require_same_kind(index);
  c.output(c.builder().concat(c.inputs(), axis));
}

std::vector<Dim> split_sizes(Context& c, const Dim& total) {
  if (c.opset() < 13 && c.has_attr("split")) return ir::to_shape(c.ints_attr("split"));
  if (c.has_elements(1)) return c.sizes(1);
  const int parts = c.output_count();
  if (!c.has_attr("num_outputs")) return std::vector<Dim>(parts, floor_div(total, parts));
  if (c.int_attr("num_outputs") != parts)
    fail("num_outputs is {}, but it has {}", c.int_attr("num_outputs"), parts);
  const Dim chunk = ceil_div(total, parts);
  std::vector<Dim> sizes;
  sizes.reserve(parts);
  for (int part = 0; part < parts; ++part) sizes.push_back(min(chunk, max(total - chunk * part, 0)));
  return sizes;
}

void split(Context& c) {
  const Value x = c.input(0);
  const int axis = c.axis_attr("axis", 0, x.rank());
  const std::vector<Dim> sizes = split_sizes(c, x.dim(axis));
  if (std::ssize(sizes) != c.output_count())
    fail("it has {} sizes for {} outputs", sizes.size(), c.output_count());
  const Values parts = ops::split(c.builder(), x, axis, sizes);
  for (int part = 0; part < c.output_count(); ++part) c.output(part, parts[part]);
}

void pad(Context& c) {
  Builder& b = c.builder();
  Value x = c.input(0);
  const bool has_inputs = c.opset() >= 11;
  const std::vector<Dim> amounts =
      has_inputs ? c.sizes(1, Sign::Any) : ir::to_shape(c.ints_attr(c.opset() < 2 ? "paddings" : "pads"));
  const Axes axes = c.has_input(3) ? normalize_axes(c.constant_ints(3), x.rank()) : ir::all_axes(x.rank());
  if (amounts.size() != 2 * axes.size()) fail("it has {} pads for {} axes", amounts.size(), axes.size());
  std::vector<Dim> before(x.rank(), 0);
  std::vector<Dim> after(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = amounts[i];
    after[axes[i]] = amounts[i + axes.size()];
  }

  ir::Operand fill = has_inputs ? 0 : c.float_attr("value", 0);
  if (c.has_elements(2)) fill = c.input(2);
  const std::string mode = c.choice_attr("mode", {"constant", "edge", "reflect", "wrap"});
  if (mode == "constant") {
    c.output(b.pad(x, before, after, fill));
    return;
  }
  ops::PadMode repeat = ops::PadMode::Edge;
  if (mode != "edge") repeat = mode == "wrap" ? ops::PadMode::Wrap : ops::PadMode::Reflect;
  for (const int axis : axes) x = ops::pad_axis(b, x, axis, before[axis], after[axis], repeat);
  c.output(x);
}

void center_crop_pad(Context& c) {
  const Value x = c.input(0);
  const Axes axes =
      c.has_attr("axes") ? normalize_axes(c.ints_attr("axes"), x.rank()) : ir::all_axes(x.rank());
  const std::vector<Dim> sizes = c.sizes(1);
  if (sizes.size() != axes.size()) fail("it has {} sizes for {} axes", sizes.size(), axes.size());
  std::vector<Dim> before(x.rank(), 0);
  std::vector<Dim> after(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim growth = sizes[i] - x.dim(axes[i]);
    before[axes[i]] = floor_div(max(growth, 0), 2) - floor_div(max(-growth, 0), 2);
    after[axes[i]] = growth - before[axes[i]];
  }
  c.output(c.builder().pad(x, before, after, 0.0));
}

void crop(Context& c) {
  const Value x = c.input(0, 4);
  const Ints border = c.ints_attr("border");  // left, top, right, bottom
  const Ints size = c.ints_attr("scale", {});
  if (border.size() != 4 || (!size.empty() && size.size() != 2))
    fail("it needs 4 borders, and 2 sizes or none");
  const Dim height = size.empty() ? x.dim(2) - border[1] - border[3] : size[0];
  const Dim width = size.empty() ? x.dim(3) - border[0] - border[2] : size[1];
  c.output(
      c.builder().slice(x, {0, 0, border[1], border[0]}, Ints(4, 1), {x.dim(0), x.dim(1), height, width}));
}

void trilu(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  if (x.rank() < 2) fail("it needs matrices, but has {}", to_string(x.type()));
  const Value k = c.has_input(1) ? b.reshape(b.cast(c.input(1), DType::I64), {}) : b.size(0);
  const Value diagonal = b.sub(b.iota(x.dim(-1), 1, 2), b.iota(x.dim(-2), 0, 2));
  c.output(b.select(c.flag_attr("upper", true) ? b.ge(diagonal, k) : b.le(diagonal, k), x, 0.0));
}

}  // namespace

std::vector<Operator> slicing_operators() {
  return {
      Operator("CenterCropPad", center_crop_pad).since(18).known_inputs({{1, "shape"}}),
      Operator("Concat", concat).moves(),
      Operator("Crop", crop).until(9).moves(),
      Operator("DynamicSlice", slice).until(9).known_inputs({{3, "axes"}}).moves(),
      Operator("Pad", pad).known_inputs({{1, "pads"}, {3, "axes"}}),
      Operator("Slice", slice).known_inputs({{3, "axes"}, {4, "steps"}}).moves(),
      Operator("Split", split).known_inputs({{1, "split"}}).moves(),
      Operator("Trilu", trilu).since(14),
      Operator("Trilu", trilu).in(kMicrosoftDomain),
  };
}

}  // namespace mlpk::import
