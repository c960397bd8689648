// Sums, means and extremes along axes.
#include <algorithm>

#include "packager/import/tflite/quantized.h"
#include "packager/ops/math.h"

namespace mlpk::import::lite {
namespace {

// An axis may be named twice.
Axes reduced_axes(const Context& c) {
  Axes axes;
  for (const int64_t given : c.ints(1)) {
    const int axis = ir::normalize_axis(given, std::max(c.input(0).rank(), 1));
    if (!contains(axes, axis) && c.input(0).rank() > 0) axes.push_back(axis);
  }
  return axes;
}

Value reduced(const Context& c, Reduction combine, Value x) {
  return c.builder().reduce(combine, x, reduced_axes(c), c.options().flag("keep_dims"));
}

template <Reduction kCombine>
void extreme(Context& c) {
  c.output(reduced(c, kCombine, in_output_scale(c, 0)));
}

void product(Context& c) { c.output(reduced(c, Reduction::Product, c.real(0))); }

// A quantised mean's division is part of its multiplier.
template <bool kMean>
Value requantized_sums(const Context& c, Value sums, const Dim& count) {
  Builder& b = c.builder();
  const Multiplier ratio = scale_ratio(c);
  const ops::Requantization output = to_output(c, {ratio});
  if (!kMean) return ops::requantize(b, sums, output);

  // The count may be a free dimension. Where it is constant, all but the last line folds away.
  const Value divisor = b.size(max(count, 1));
  const Value powers = b.apply(Fn::Shl, {2, b.iota(std::min(32, 31 + ratio.shift))});
  const Value bits = b.reduce(Reduction::Sum, b.cast(b.le(powers, divisor), DType::I64), {0}, false);
  const Value mantissa =
      b.cast(b.div(b.apply(Fn::Shl, {static_cast<double>(ratio.mantissa), bits}), divisor), DType::I32);
  const Value shift = b.cast(b.sub(ratio.shift, bits), DType::I32);
  const Value raised = b.apply(Fn::Shl, {sums, b.max(shift, 0.0)});
  const Value mean =
      ops::rounding_shift(b, ops::high_product(b, raised, mantissa), b.max(b.unary(Fn::Neg, shift), 0.0));
  return saturate(b, b.add(mean, output.zero), output.dtype);
}

template <bool kMean>
void sum(Context& c) {
  Builder& b = c.builder();
  if (!c.is_quantized())
    return c.output(kMean ? b.mean(c.real(0), reduced_axes(c), c.options().flag("keep_dims"))
                          : reduced(c, Reduction::Sum, c.real(0)));
  Dim count = 1;
  for (const int axis : reduced_axes(c)) count = count * c.input(0).dim(axis);
  if (count.upper() <= INT32_MAX >> (8 * byte_size(c.input(0).dtype())))
    return c.output(requantized_sums<kMean>(c, reduced(c, Reduction::Sum, centred(c, 0)), count));

  // Where the reference kernel's 32 bits would wrap, the result comes from real numbers.
  const Value sums = reduced(c, Reduction::Sum, b.cast(centred(c, 0), DType::I64));
  Value real = b.mul(b.cast(sums, DType::F32), c.affine().scale);
  if (kMean) real = b.div(real, b.cast(b.size(count), DType::F32));
  c.output(b.select(b.le(b.unary(Fn::Abs, sums), INT32_MAX),
                    requantized_sums<kMean>(c, b.cast(sums, DType::I32), count),
                    quantize(b, real, c.output_info().quantization, c.output_dtype())));
}

template <bool kLargest>
void position_of_extreme(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  const int axis = c.axis(1, x.rank());
  c.output(b.cast(b.squeeze(b.arg_reduce(x, axis, kLargest), axis), c.output_dtype()));
}

// From a sum of int8 values in the first input's scale, which is rescaled with bits to spare below it.
Value requantize_total(const Context& c, Value total) {
  constexpr int kSpare = 1 << 19;
  Builder& b = c.builder();
  const Value raised = b.mul(b.clamp(total, -4096, 4095), kSpare);
  return ops::requantize(b, raised, to_output(c, {scale_ratio(c, 1.0 / kSpare)}));
}

void cumulative_sum(Context& c) {
  Builder& b = c.builder();
  const int axis = c.axis(1, c.input(0).rank());
  const auto running = [&](Value x) {
    return ops::accumulate(b, Reduction::Sum, x, axis, c.options().flag("exclusive"),
                           c.options().flag("reverse"));
  };
  if (!c.is_quantized() || c.input(0).dtype() != DType::I8) return c.output(running(c.real(0)));
  // The reference kernel's sum starts at a stored 0, and not at the zero point.
  const Value sums = b.sub(running(centred(c, 0)), c.affine().zero);
  c.output(requantize_total(c, sums));
}

// As in cumulative_sum, a quantised sum starts at a stored 0.
void add_n(Context& c) {
  Builder& b = c.builder();
  bool in_integers = true;
  for (int i = 0; i < c.input_count(); ++i) {
    in_integers =
        in_integers && c.is_quantized(i) && c.input(i).dtype() == DType::I8 && c.affine(i) == c.affine();
  }
  const auto term = [&](int index) { return in_integers ? centred(c, index) : c.real(index); };
  Value sum = term(0);
  for (int i = 1; i < c.input_count(); ++i) sum = b.add(sum, term(i));
  c.output(in_integers ? requantize_total(c, b.sub(sum, c.affine().zero)) : sum);
}

void top_k(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  const int last = ir::normalize_axis(-1, x.rank());
  b.require_le(0, c.size(1), "zero and k");
  b.require_le(c.size(1), x.dim(last), "k and the last axis");
  const Value order = b.sort(x, true, c.size(1));
  c.output(b.take_along(x, order, last));
  c.output(b.cast(order, c.output_dtype(1)), 1);
}

}  // namespace

std::vector<Operator> reduction_operators() {
  return {
      Operator("ADD_N", add_n).integers(),
      Operator("ARG_MAX", position_of_extreme<true>).options("ArgMax").moves().known("axis"),
      Operator("ARG_MIN", position_of_extreme<false>).options("ArgMin").moves().known("axis"),
      Operator("CUMSUM", cumulative_sum).options("Cumsum").integers().known("axis"),
      Operator("MEAN", sum<true>).options("Reducer").integers().known("axes"),
      Operator("REDUCE_ALL", extreme<Reduction::Min>).options("Reducer").moves().known("axes"),
      Operator("REDUCE_ANY", extreme<Reduction::Max>).options("Reducer").moves().known("axes"),
      Operator("REDUCE_MAX", extreme<Reduction::Max>).options("Reducer").moves().known("axes"),
      Operator("REDUCE_MIN", extreme<Reduction::Min>).options("Reducer").moves().known("axes"),
      Operator("REDUCE_PROD", product).options("Reducer").known("axes"),
      Operator("SUM", sum<false>).options("Reducer").integers().known("axes"),
      Operator("TOPK_V2", top_k).moves().known("k"),
  };
}

}  // namespace mlpk::import::lite
