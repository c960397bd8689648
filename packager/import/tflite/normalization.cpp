// Softmax and the other operators that scale a row by a sum over it.
#include <algorithm>
#include <cmath>

#include "packager/import/tflite/quantized.h"
#include "packager/ops/fixed_point.h"
#include "packager/ops/math.h"

namespace mlpk::import::lite {
namespace {

constexpr int kSumBits = 12;  // the integer bits of a sum of exponentials

// How far each stored value lies below the largest of its row, as i32.
Value depths(Builder& b, Value x) {
  return b.sub(b.cast(b.reduce(Reduction::Max, x, {-1}), DType::I32), b.cast(x, DType::I32));
}

// For each of the 256 depths of a byte. Those that Q5 cannot hold count for nothing.
struct Exponentials {
  Value counts;     // bool
  Value exponents;  // Q5
  Value values;     // Q0
};

Exponentials exponentials(const Context& c, double beta) {
  Builder& b = c.builder();
  const Multiplier to_q5 =
      to_multiplier(std::min<double>(std::ldexp(beta * c.affine().scale, 26), INT32_MAX));
  const Value all = b.cast(b.iota(256), DType::I32);
  const Value counts = b.le(all, std::min(std::floor(std::ldexp(31, 26 - to_q5.shift)), 256.0));
  const Value exponents = ops::rescale(b, b.select(counts, b.unary(Fn::Neg, all), 0.0), to_q5);
  return {counts, exponents, b.select(counts, ops::fixed::exp_of_negative(b, exponents, 5), 0.0)};
}

Value row_sums(Builder& b, Value terms) {
  return b.reduce(Reduction::Sum, ops::rounding_shift(b, terms, kSumBits), {-1});
}

Value softmax_of_bytes(const Context& c, double beta) {
  Builder& b = c.builder();
  const DType dtype = c.output_dtype();
  const Value terms = look_up(c, exponentials(c, beta).values, depths(b, c.input(0)));
  const ops::fixed::Normalized sum = ops::fixed::normalize(b, row_sums(b, terms));
  const Value shares = ops::high_product(b, terms, ops::fixed::reciprocal(b, sum.mantissa));
  // Shares are not negative, so rounding needs only the last bit that is shifted out.
  const Value halves = b.apply(Fn::Shr, {shares, b.sub(kSumBits + 29 - info(dtype).bits, sum.shift)});
  const Value steps = b.apply(Fn::Shr, {b.add(halves, 1), 1});
  return saturate(b, b.add(steps, static_cast<double>(min_value(dtype))), dtype);
}

// A function over the int16 range, which stands for [low, high], from 513 samples with 15 fractional bits.
// Each sample is lowered by half of what a straight line to the next one overshoots by.
Value interpolate(Builder& b, Value x, float low, float high, float (*function)(float)) {
  constexpr int kSteps = 512;
  const float step = (high - low) / kSteps;
  const auto at = [&](float position) { return function(position) * 32768; };
  Tensor table = Tensor::zeros(DType::I16, {kSteps + 1});
  for (int i = 0; i < kSteps; ++i) {
    const float position = low + static_cast<float>(i) * step;
    const float sample = std::round(at(position));
    const float line = std::round((at(low + static_cast<float>(i + 1) * step) + sample) / 2);
    table.set_double(i, sample - std::round((line - std::round(at(position + step / 2))) / 2));
  }
  table.set_double(kSteps, std::round(at(high)));

  x = b.clamp(x, INT16_MIN, INT16_MAX);
  const Value samples = b.constant(table);
  const Value index = b.add(b.apply(Fn::Shr, {x, 7}), 256);
  const Value base = b.cast(b.take(samples, index, 0), DType::I32);
  const Value slope = b.sub(b.cast(b.take(samples, b.add(index, 1), 0), DType::I32), base);
  return b.add(base, b.apply(Fn::Shr, {b.add(b.mul(slope, b.apply(Fn::And, {x, 127})), 64), 7}));
}

Value softmax_of_int16(const Context& c, double beta) {
  Builder& b = c.builder();
  const Multiplier to_table = to_multiplier(c.affine().scale * beta / (10.0 / 65535));
  const Value exponents =
      b.add(ops::rescale(b, b.unary(Fn::Neg, depths(b, c.input(0))), to_table), INT16_MAX);
  const Value terms = interpolate(b, exponents, -10, 0, [](float x) { return std::exp(x); });
  const ops::fixed::Normalized sum = ops::fixed::normalize(b, b.reduce(Reduction::Sum, terms, {-1}));
  const Value excess = b.sub(ops::rounding_shift(b, sum.mantissa, 14), 3 << 15);
  const Value inverse = interpolate(b, excess, 0, 1, [](float x) { return 1 / (1 + x); });
  return saturate(b, ops::rounding_shift(b, b.mul(terms, inverse), b.sub(30, sum.shift)), DType::I16);
}

// The integer forms are for the output scales that converters give.
void softmax(Context& c) {
  Builder& b = c.builder();
  const auto beta = c.options().real("beta");
  if (c.is_quantized() && beta > 0) {
    const DType dtype = c.output_dtype();
    const Affine output = c.output_affine();
    const auto has_scale = [&](int bits) { return std::abs(std::ldexp(output.scale, bits) - 1) < 1e-3; };
    const int64_t length = c.input(0).dim(ir::normalize_axis(-1, c.input(0).rank())).upper();
    if (byte_size(c.input(0).dtype()) == 1) {
      const bool is_usual = output.zero == min_value(dtype) && has_scale(info(dtype).bits);
      if (is_usual && byte_size(dtype) <= 2 && length < 1 << kSumBits)
        return c.output(softmax_of_bytes(c, beta));
    } else if (dtype == DType::I16 && output.zero == 0 && has_scale(15) && length <= UINT16_MAX) {
      return c.output(softmax_of_int16(c, beta));
    }
  }
  c.output(b.softmax(beta == 1 ? c.real(0) : b.mul(c.real(0), beta), -1));
}

void log_softmax(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  if (!c.is_quantized() || x.dtype() != DType::I8 || c.output_affine() != Affine{1.0F / 16, INT8_MAX} ||
      x.dim(ir::normalize_axis(-1, x.rank())).upper() >= 1 << kSumBits) {
    return c.output(ops::log_softmax(b, c.real(0), -1));
  }
  const Exponentials all = exponentials(c, 1);
  const Value below = depths(b, x);
  const Value log_sum = ops::fixed::log(b, row_sums(b, look_up(c, all.values, below)));
  const Value exponents = look_up(c, b.select(all.counts, all.exponents, INT32_MIN), below);
  const Value logs = b.sub(b.cast(exponents, DType::I64), b.cast(log_sum, DType::I64));
  const Value steps = ops::rounding_shift(b, saturate(b, logs, DType::I32), 22);
  c.output(saturate(b, b.add(steps, INT8_MAX), DType::I8));
}

void l2_normalization(Context& c) {
  Builder& b = c.builder();
  if (activation_option(c) != Activation::None) fail("a fused activation is not supported");
  if (c.is_quantized() && c.input(0).dtype() == DType::I8 && c.output_affine() == Affine{1.0F / 128, 0}) {
    const Value x = centred(c, 0);
    const Value squares = b.reduce(Reduction::Sum, b.mul(x, x), {-1});
    return c.output(saturate(b, ops::fixed::divide_by_root(b, x, squares, 7), DType::I8));
  }
  const Value x = c.real(0);
  c.output(b.div(x, b.max(b.unary(Fn::Sqrt, b.reduce(Reduction::Sum, b.mul(x, x), {-1})), 1e-6)));
}

// The sum over neighbouring channels is a pool whose spatial axis is the channels.
void local_response_normalization(Context& c) {
  Builder& b = c.builder();
  const Shape shape = c.input(0, 4).shape();
  const Value x = c.real(0);
  const int64_t radius = std::min<int64_t>(c.options().integer("radius"), shape[3].upper());
  const Value squares = b.reshape(b.mul(x, x), {shape[0] * shape[1] * shape[2], shape[3], 1});
  const Value sums = b.pool(Reduction::Sum, squares, {2 * radius + 1}, {{1}, {1}, {radius}}, {shape[3]});
  const Value base =
      b.add(b.mul(b.reshape(sums, shape), c.options().real("alpha")), c.options().real("bias"));
  c.output(b.mul(x, b.apply(Fn::Pow, {base, -c.options().real("beta")})));
}

}  // namespace

std::vector<Operator> normalization_operators() {
  return {
      Operator("L2_NORMALIZATION", l2_normalization)
          .options("L2Norm")
          .integers()
          .limit("no fused activation"),
      Operator("LOCAL_RESPONSE_NORMALIZATION", local_response_normalization)
          .options("LocalResponseNormalization"),
      Operator("LOG_SOFTMAX", log_softmax).integers(),
      Operator("SOFTMAX", softmax).options("Softmax").integers(),
  };
}

}  // namespace mlpk::import::lite
