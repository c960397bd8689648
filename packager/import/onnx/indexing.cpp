// Operators that read or write at positions which are data.
#include "packager/import/onnx/context.h"
#include "packager/import/onnx/families.h"
#include "packager/ops/math.h"
#include "packager/ops/movement.h"

namespace mlpk::import {
namespace {

// The only index, counted from the start, if it is a constant that is certain to be in range.
std::optional<Dim> fixed_position(Value indices, const Dim& size) {
  const auto* constant = indices.as<ir::Constant>();
  if (constant == nullptr || constant->value.size() != 1 || !is_integer(indices.dtype())) return std::nullopt;
  const int64_t index = constant->value.as_int(0);
  if (index < -size.lower() || index >= size.lower()) return std::nullopt;
  return index < 0 ? size + index : index;
}

void gather(Context& c) {
  Builder& b = c.builder();
  const Value data = c.input(0);
  const Value indices = c.input(1);
  const int axis = c.axis_attr("axis", 0, data.rank());
  // x[:, 3] is how exporters select. As a slice it is a view, with no index to check.
  if (const std::optional<Dim> position = fixed_position(indices, data.dim(axis))) {
    Shape shape = data.shape();
    shape.insert(shape.erase(shape.begin() + axis), indices.rank(), 1);
    c.output(b.reshape(b.slice(data, axis, *position, 1), shape));
    return;
  }
  c.output(b.take(data, indices, axis));
}

void gather_elements(Context& c) {
  const Value data = c.input(0);
  c.output(c.builder().take_along(data, c.input(1), c.axis_attr("axis", 0, data.rank())));
}

void gather_nd(Context& c) {
  const Value data = c.input(0);
  c.output(ops::gather_nd(c.builder(), data, c.input(1), c.axis_attr("batch_dims", 0, data.rank())));
}

Reduction scatter_reduction(Context& c) {
  const std::string name = c.choice_attr("reduction", {"none", "add", "mul", "max", "min"});
  if (name == "add") return Reduction::Sum;
  if (name == "mul") return Reduction::Product;
  if (name == "max") return Reduction::Max;
  return name == "min" ? Reduction::Min : Reduction::Replace;
}

void scatter_elements(Context& c) {
  c.require_same_kind(2);
  const Value data = c.input(0);
  Axes follows = ir::all_axes(data.rank());
  follows[c.axis_attr("axis", 0, data.rank())] = ir::kIndexed;
  c.output(c.builder().scatter(data, follows, {c.input(1, data.rank())}, c.input(2, data.rank()),
                               scatter_reduction(c)));
}

void scatter_nd(Context& c) {
  c.require_same_kind(2);
  const Value data = c.input(0);
  const Value indices = c.input(1);
  c.output(ops::scatter_nd(c.builder(), data, indices, c.input(2), scatter_reduction(c)));
}

void tensor_scatter(Context& c) {
  c.require_same_kind(1);
  Builder& b = c.builder();
  const Value cache = c.input(0);
  const int rank = cache.rank();
  const Value update = c.input(1, rank);
  const int axis = c.axis_attr("axis", -2, rank);
  if (axis == 0) fail("its axis cannot be the batch's");
  Value position = b.iota(update.dim(axis), axis, rank);
  if (c.has_input(2)) position = b.add(position, ops::along_axis(b, c.input(2), 0, rank));
  if (c.choice_attr("mode", {"linear", "circular"}) == "circular") {
    position = ops::floor_mod(b, position, b.size(cache.dim(axis)));
  }
  Axes follows = ir::all_axes(rank);
  follows[axis] = ir::kIndexed;
  c.output(b.scatter(cache, follows, {position}, update, Reduction::Replace));
}

void reverse_sequence(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  const int time_axis = c.axis_attr("time_axis", 0, x.rank());
  const int batch_axis = c.axis_attr("batch_axis", 1, x.rank());
  if (time_axis == batch_axis) fail("its time_axis and batch_axis are both {}", time_axis);
  const Value time = b.iota(x.dim(time_axis), time_axis, x.rank());
  const Value length = ops::along_axis(b, c.input(1), batch_axis, x.rank());
  Axes follows = ir::all_axes(x.rank());
  follows[time_axis] = ir::kIndexed;
  c.output(
      b.gather(x, follows, {b.select(b.lt(time, length), b.sub(b.sub(length, 1.0), time), time)}, x.shape()));
}

}  // namespace

std::vector<Operator> indexing_operators() {
  return {
      Operator("Gather", gather).moves(),
      Operator("GatherElements", gather_elements).since(11).moves(),
      Operator("GatherND", gather_nd).since(11).moves(),
      Operator("ReverseSequence", reverse_sequence).since(10).moves(),
      Operator("Scatter", scatter_elements).since(9).moves(),
      Operator("ScatterElements", scatter_elements).since(11).moves(),
      Operator("ScatterND", scatter_nd).since(11).moves(),
      Operator("TensorScatter", tensor_scatter).since(24).moves(),
  };
}

}  // namespace mlpk::import
