// Reductions, and running sums and products.
#include <cmath>

#include "packager/import/onnx/context.h"
#include "packager/ops/math.h"

namespace mlpk::import {
namespace {

// Each of these keeps the reduced axes.
using Reducer = Value (*)(Builder&, Value, const Axes&);

template <Reduction Combine>
Value plain(Builder& b, Value x, const Axes& axes) {
  return b.reduce(Combine, x, axes);
}

Value mean(Builder& b, Value x, const Axes& axes) { return b.mean(x, axes); }

Value l1(Builder& b, Value x, const Axes& axes) {
  return b.reduce(Reduction::Sum, b.unary(Fn::Abs, x), axes);
}

Value sum_square(Builder& b, Value x, const Axes& axes) {
  return b.reduce(Reduction::Sum, b.mul(x, x), axes);
}

Value l2(Builder& b, Value x, const Axes& axes) { return b.unary(Fn::Sqrt, sum_square(b, x, axes)); }

Value log_sum(Builder& b, Value x, const Axes& axes) {
  return b.unary(Fn::Log, b.reduce(Reduction::Sum, x, axes));
}

Value log_sum_exp(Builder& b, Value x, const Axes& axes) {
  const Value largest = b.reduce(Reduction::Max, x, axes);
  const Value shift = b.select(b.lt(b.unary(Fn::Abs, largest), HUGE_VAL), largest, 0.0);
  return b.add(log_sum(b, b.unary(Fn::Exp, b.sub(x, shift)), axes), shift);
}

template <Reducer Reduce>
Value in_floats(Builder& b, Value x, const Axes& axes) {
  return b.cast(Reduce(b, is_float(x.dtype()) ? x : b.cast(x, DType::F64), axes), x.dtype());
}

// A sum that its type cannot hold stops at the type's end, as in ONNX Runtime.
template <Reducer Reduce>
Value saturating(Builder& b, Value x, const Axes& axes) {
  const DType dtype = x.dtype();
  if (!is_integer(dtype) || byte_size(dtype) == 8) return Reduce(b, x, axes);
  // Squares may pass 64 bits. A double is exact wherever their sum fits the result.
  if (Reduce == sum_square) return in_floats<Reduce>(b, x, axes);
  const Value sum = Reduce(b, b.cast(x, DType::I64), axes);
  return b.cast(b.clamp(sum, static_cast<double>(min_value(dtype)), static_cast<double>(max_value(dtype))),
                dtype);
}

void reduce_with(Context& c, Reducer reducer) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  const Ints given = read_axes(c, 1, c.op_type() == "ReduceSum" ? 13 : 18).value_or(Ints());
  Axes axes = mapped<int>(given, [&](int64_t axis) { return ir::normalize_axis(axis, x.rank()); });
  if (!c.flag_attr("noop_with_empty_axes") && axes.empty()) axes = ir::all_axes(x.rank());
  const Value kept = reducer(b, x, axes);
  // The axes are of size 1 by now, so reducing them again only drops them.
  c.output(c.flag_attr("keepdims", true) ? kept : b.reduce(Reduction::Max, kept, axes, false));
}

template <Reducer Reduce>
Operator reduction(std::string_view name) {
  return Operator(name, [](Context& c) { reduce_with(c, Reduce); }).known_inputs({{1, "axes"}});
}

template <bool Largest>
void arg_reduce(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  const int axis = c.axis_attr("axis", 0, x.rank());
  const Value positions = b.arg_reduce(x, axis, Largest, c.flag_attr("select_last_index"));
  c.output(c.flag_attr("keepdims", true) ? positions : b.squeeze(positions, axis));
}

Value accumulate_along(Context& c, Reduction combine, Value x, int axis) {
  return ops::accumulate(c.builder(), combine, x, axis, c.flag_attr("exclusive"), c.flag_attr("reverse"));
}

template <Reduction Combine>
void accumulate(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  const Value given = b.reshape(c.input(1), {});
  if (const std::optional<Tensor> axis = c.known().constant(given)) {
    c.output(accumulate_along(c, Combine, x, ir::normalize_axis(axis->as_int(0), x.rank())));
    return;
  }
  // The axis decides no shape, so it can be data: the call picks one of the results. Looking it up checks it.
  Value result = accumulate_along(c, Combine, x, ir::normalize_axis(0, x.rank()));
  const Value chosen = b.take(b.iota(x.rank()), given, 0);
  for (int axis = 1; axis < x.rank(); ++axis) {
    result = b.select(b.eq(chosen, axis), accumulate_along(c, Combine, x, axis), result);
  }
  c.output(result);
}

void log_cum_sum_exp(Context& c) {
  const Value x = c.input(0);
  c.output(ops::log_cumulative_sum_exp(c.builder(), x, c.axis_attr("axis", 0, x.rank())));
}

}  // namespace

std::vector<Operator> reduction_operators() {
  return {
      Operator("ArgMax", arg_reduce<true>),
      Operator("ArgMin", arg_reduce<false>),
      Operator("CumProd", accumulate<Reduction::Product>).since(26),
      Operator("CumSum", accumulate<Reduction::Sum>).since(11),
      Operator("LogCumSumExp", log_cum_sum_exp).since(29),
      reduction<saturating<l1>>("ReduceL1"),
      reduction<in_floats<l2>>("ReduceL2"),
      reduction<in_floats<log_sum>>("ReduceLogSum"),
      reduction<in_floats<log_sum_exp>>("ReduceLogSumExp"),
      reduction<plain<Reduction::Max>>("ReduceMax"),
      reduction<mean>("ReduceMean"),
      reduction<plain<Reduction::Min>>("ReduceMin"),
      reduction<plain<Reduction::Product>>("ReduceProd"),
      reduction<saturating<plain<Reduction::Sum>>>("ReduceSum"),
      reduction<saturating<sum_square>>("ReduceSumSquare"),
  };
}

}  // namespace mlpk::import
