// Operators that read or write at positions which are data.
#include <functional>
#include <map>
#include "packager/import/onnx/context.h"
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

// `scatter` takes the data and the updates.
void scatter_with(Context& c, const std::function<Value(Value, Value, Reduction)>& scatter) {
  Builder& b = c.builder();
  c.require_same_kind(2);
  const Value data = c.input(0);
  const Value updates = c.input(2);
  const std::string name = c.choice_attr("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (name != "mean") {
    using enum Reduction;
    const std::map<std::string, Reduction> named = {
        {"none", Replace}, {"add", Sum}, {"mul", Product}, {"max", Max}, {"min", Min}};
    return c.output(scatter(data, updates, named.at(name)));
  }
  const Value counts =
      scatter(b.full(DType::I64, data.shape(), 1), b.full(DType::I64, updates.shape(), 1), Reduction::Sum);
  const auto total = [&](Value first, Value others) { return scatter(first, others, Reduction::Sum); };
  if (is_float(data.dtype())) {
    const Value sums = total(b.cast(data, DType::F64), b.cast(updates, DType::F64));
    return c.output(b.cast(b.div(sums, b.cast(counts, DType::F64)), b.widen(data).dtype()));
  }
  // Integers are summed in two halves, which cannot overflow, and divided as one divides by hand.
  const DType wide = is_signed(data.dtype()) ? DType::I64 : DType::U64;
  const auto upper = [&](Value x) { return b.cast(b.apply(Fn::Shr, {b.cast(x, wide), 32.0}), DType::I64); };
  const auto lower = [&](Value x) { return b.apply(Fn::And, {b.cast(x, DType::I64), double{UINT32_MAX}}); };
  const Value uppers = total(upper(data), upper(updates));
  const Value rest = ops::floor_mod(b, uppers, counts);
  const Value carried = b.add(b.mul(rest, 0x1p32), total(lower(data), lower(updates)));
  c.output(
      b.cast(b.add(b.mul(b.div(b.sub(uppers, rest), counts), 0x1p32), b.div(carried, counts)), data.dtype()));
}

void scatter_elements(Context& c) {
  const int rank = c.input(0).rank();
  Axes follows = ir::all_axes(rank);
  follows[c.axis_attr("axis", 0, rank)] = ir::kIndexed;
  c.input(2, rank);
  scatter_with(c, [&](Value data, Value updates, Reduction combine) {
    return c.builder().scatter(data, follows, {c.input(1, rank)}, updates, combine);
  });
}

void scatter_nd(Context& c) {
  scatter_with(c, [&](Value data, Value updates, Reduction combine) {
    return ops::scatter_nd(c.builder(), data, c.input(1), updates, combine);
  });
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
