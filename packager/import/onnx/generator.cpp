// Operators that make a tensor from attributes and sizes.
#include <algorithm>
#include <cmath>

#include "packager/import/onnx/context.h"
#include "packager/import/onnx/scope.h"

namespace mlpk::import {
namespace {

// Doubles below this are exact integers, and sizes stay far below it.
constexpr double kMaxCount = 0x1p48;

Datum constant_value(Context& c) {
  Builder& b = c.builder();
  if (c.has_attr("sparse_value")) return constant_datum(b, c.literal_attr("sparse_value"));
  if (c.has_attr("value_float")) return b.scalar(DType::F32, c.float_attr("value_float"));
  if (c.has_attr("value_int")) return b.size(c.int_attr("value_int"));
  if (c.has_attr("value_ints")) return b.ints(c.ints_attr("value_ints"));
  if (c.has_attr("value_string")) return Datum::strings(b.size(0), {c.string_attr("value_string")});
  if (c.has_attr("value_floats")) {
    const std::vector<float> values = c.floats_attr("value_floats");
    return b.constant(Tensor::from_bytes(DType::F32, {std::ssize(values)}, values.data()));
  }
  if (c.has_attr("value_strings")) {
    const Labels values = c.strings_attr("value_strings");
    return Datum::strings(b.iota(std::ssize(values)), values);
  }
  return constant_datum(b, c.literal_attr("value"));
}

void constant(Context& c) { c.output(constant_value(c)); }

void constant_of_shape(Context& c) {
  Builder& b = c.builder();
  const Value value = c.has_attr("value") ? b.constant(c.tensor_attr("value")) : b.scalar(DType::F32, 0);
  c.output(b.broadcast(b.reshape(value, {}), c.sizes(0)));
}

void constant_fill(Context& c) {
  Shape shape = ir::to_shape(c.ints_attr("shape", {}));
  const bool input_is_shape = c.flag_attr("input_as_shape");
  if (c.has_input(0)) shape = input_is_shape ? c.sizes(0) : c.input(0).shape();
  for (const int64_t extra : c.ints_attr("extra_shape", {})) shape.emplace_back(extra);
  c.output(c.builder().full(c.dtype_attr("dtype", DType::F32), shape, c.float_attr("value", 0)));
}

void eye_like(Context& c) {
  Builder& b = c.builder();
  const Value like = c.input(0, 2);
  const Value diagonal = b.sub(b.iota(like.dim(1), 1, 2), b.iota(like.dim(0), 0, 2));
  c.output(b.cast(b.eq(diagonal, b.size(c.int_attr("k", 0))), c.dtype_attr("dtype", like.dtype())));
}

// A float that is a whole number or, as exporters write arange(n, dtype=float), a size cast to a float.
std::optional<Dim> whole_number(Context& c, Value value) {
  if (const std::optional<Tensor> tensor = c.known().constant(value)) {
    const double number = tensor->as_double(0);
    if (std::fabs(number) < kMaxCount && number == std::floor(number)) return static_cast<int64_t>(number);
    return std::nullopt;
  }
  while (is_float(value.dtype()) && (value.is<ir::Cast, ir::Reshape>())) {
    value = value.input(0);
  }
  const auto sizes = is_float(value.dtype()) ? std::nullopt : c.known().sizes(value);
  return sizes ? std::optional(sizes->at(0)) : std::nullopt;
}

Dim steps_between(const Dim& start, const Dim& limit, int64_t delta) {
  if (delta == 0 || delta == INT64_MIN) fail("its delta cannot be {}", delta);
  return max(delta > 0 ? ceil_div(limit - start, delta) : ceil_div(start - limit, -delta), 0);
}

// The count itself becomes the size, unless the limit is one: then it is shared with the shapes that use it
// too.
Dim count_from_data(Context& c, const Values& scalars) {
  Builder& b = c.builder();
  const Value start = scalars[0];
  const Value limit = scalars[1];
  if (is_float(limit.dtype())) {
    const Value steps =
        b.unary(Fn::Ceil, b.div(b.cast(b.sub(limit, start), DType::F64), b.cast(scalars[2], DType::F64)));
    return c.sizes_of(b.cast(b.max(steps, 0.0), DType::I64), 1)[0];
  }
  const int64_t delta = c.constant_int(2);
  DataSizes& data = c.translation().data_sizes;
  const std::optional<Dim> first = data.formula(start);
  const std::optional<eval::Known::Range> range = c.known().range(limit);
  if (first && (data.formula(limit) || (range && range->min >= 0)))
    return steps_between(*first, c.size(1), delta);
  const Value low = b.cast(delta > 0 ? start : limit, DType::I64);
  const Value length = b.sub(b.max(b.cast(delta > 0 ? limit : start, DType::I64), low), low);
  return steps_between(0, c.sizes_of(length, 1)[0] * (delta > 0 ? 1 : -1), delta);
}

Dim float_range_count(Context& c, const Values& scalars) {
  const std::optional<Dim> start = whole_number(c, scalars[0]);
  const std::optional<Dim> limit = whole_number(c, scalars[1]);
  const std::optional<Dim> delta = whole_number(c, scalars[2]);
  if (start && limit && delta && delta->is_constant())
    return steps_between(*start, *limit, delta->constant_term());
  if (!std::ranges::all_of(scalars, [&](Value scalar) { return c.known().is_constant(scalar); }))
    return count_from_data(c, scalars);

  const double first = c.constant_scalar(0).as_double(0);
  double length = c.constant_scalar(1).as_double(0) - first;
  if (scalars[0].dtype() == DType::F32) length = static_cast<float>(length);
  const double count = std::ceil(length / c.constant_scalar(2).as_double(0));
  if (!(std::fabs(count) < kMaxCount)) fail("its start, limit and delta give {} elements", count);
  return static_cast<int64_t>(std::max(count, 0.0));
}

void range(Context& c) {
  Builder& b = c.builder();
  c.ignore_attr("stash_type");  // half-precision floats are always computed in f32
  const Values scalars = {b.reshape(c.input(0), {}), b.reshape(c.input(1), {}), b.reshape(c.input(2), {})};
  const DType dtype = scalars[0].dtype();
  const Dim count = is_float(dtype) ? float_range_count(c, scalars) : count_from_data(c, scalars);
  c.output(b.add(b.mul(b.cast(b.iota(count), dtype), scalars[2]), scalars[0]));
}

void one_hot(Context& c) {
  Builder& b = c.builder();
  Value indices = b.cast(c.input(0), DType::I64);
  const int axis = c.axis_attr("axis", -1, indices.rank() + 1);
  const Dim depth = c.size(1);
  if (c.opset() >= 11) indices = b.select(b.lt(indices, 0.0), b.add(indices, b.size(depth)), indices);
  const Value hot = b.eq(b.unsqueeze(indices, axis), b.iota(depth, axis, indices.rank() + 1));
  const Value values = b.reshape(c.input(2), {2});
  c.output(b.select(hot, b.slice(values, 0, 1, 1), b.slice(values, 0, 0, 1)));
}

}  // namespace

std::vector<Operator> generator_operators() {
  return {
      Operator("Constant", constant),
      Operator("ConstantFill", constant_fill).until(9).known_inputs({{0, "input"}}).type_sensitive(),
      Operator("ConstantOfShape", constant_of_shape).since(9).known_inputs({{0, "input"}}),
      Operator("EyeLike", eye_like).since(9).type_sensitive(),
      Operator("OneHot", one_hot).since(9).known_inputs({{1, "depth"}}).type_sensitive(),
      Operator("Range", range).since(11).known_inputs({{0, "start"}, {1, "limit"}, {2, "delta"}}),
  };
}

}  // namespace mlpk::import
