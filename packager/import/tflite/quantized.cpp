#include "packager/import/tflite/quantized.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "formats/base/checked.h"
#include "packager/ops/quantize.h"

namespace mlpk::import::lite {
namespace {

constexpr float kUnbounded = std::numeric_limits<float>::infinity();

struct Bounds {
  float low = -kUnbounded;
  float high = kUnbounded;
};

Bounds bounds_of(Activation activation) {
  switch (activation) {
    case Activation::None: return {};
    case Activation::Relu: return {.low = 0};
    case Activation::ReluMinus1To1: return {-1, 1};
    case Activation::Relu6: return {0, 6};
    case Activation::Relu0To1: return {0, 1};
    default: fail("its fused activation is TANH or SIGN_BIT, which is not supported here");
  }
}

ops::Quantization spread(Builder& b, const tflite::Quantization& quantization, const Shape& shape,
                         DType dtype) {
  const Extents count = {std::ssize(quantization.scales)};
  const auto spread = [&](const Tensor& values) {
    return ops::spread(b, b.constant(values), shape, quantization.axis);
  };
  const bool symmetric = std::ranges::count(quantization.zero_points, 0) == count[0];
  return {spread(Tensor::from_bytes(DType::F32, count, quantization.scales.data())),
          symmetric ? Value() : spread(Tensor::from_ints(dtype, count, quantization.zero_points))};
}

}  // namespace

Value round_away(Builder& b, Value x) {
  const Value even = b.unary(Fn::Round, x);
  const Value is_tie = b.eq(b.unary(Fn::Abs, b.sub(x, even)), 0.5);
  return b.select(is_tie, b.add(x, b.select(b.lt(x, 0.0), -0.5, b.scalar(x.dtype(), 0.5))), even);
}

Value quantize(Builder& b, Value x, const tflite::Quantization& quantization, DType dtype) {
  const ops::Quantization parameters = spread(b, quantization, x.shape(), DType::I32);
  const Value steps = round_away(b, b.div(x, parameters.scale));
  return b.cast(parameters.zero ? b.add(steps, b.cast(parameters.zero, DType::F32)) : steps, dtype);
}

Value dequantize(Builder& b, Value x, const tflite::Quantization& quantization) {
  return ops::dequantize(b, as_packed(x), spread(b, quantization, x.shape(), x.dtype()));
}

Value dequantize_blocks(Builder& b, Value x, const tflite::BlockQuantization& quantization,
                        const tflite::Subgraph& graph) {
  Extents counts;
  for (int axis = 0; axis < x.rank(); ++axis)
    counts.push_back(ceil_div(x.dim(axis).upper(), quantization.blocks[axis]));
  const auto parameter = [&](int index) {
    const std::optional<Tensor> data = index == tflite::kAbsent ? std::nullopt : graph.tensors[index].data;
    return data ? b.constant(data->reshaped(counts), graph.tensors[index].name) : Value();
  };
  const Value scales = parameter(quantization.scales);
  return b.dequantize(x, scales, parameter(quantization.zero_points), quantization.blocks);
}

Value as_packed(Value x) {
  const bool is_widened = x.is<ir::Cast>() && x.input(0).is<ir::Constant>() && is_bytes(x.dtype()) &&
                          is_integer(x.input(0).dtype()) && is_storage_only(x.input(0).dtype()) &&
                          is_signed(x.dtype()) == is_signed(x.input(0).dtype());
  return is_widened ? x.input(0) : x;
}

Value saturate(Builder& b, Value x, DType dtype) {
  return b.cast(b.clamp(x, static_cast<double>(min_value(dtype)), static_cast<double>(max_value(dtype))),
                dtype);
}

ops::Integers integers(const Context& c, int index) {
  const Value x = c.input(index);
  if (!c.is_quantized(index) || x.dtype() == DType::U16) {
    fail("its input {} must be quantised int8, uint8 or int16, but is {}", index, to_string(x.type()));
  }
  const Ints& zeros = c.input_info(index).quantization.zero_points;
  if (std::ranges::count(zeros, zeros[0]) != std::ssize(zeros)) {
    fail("the channels of its input {} must share one zero point", index);
  }
  return {x, static_cast<int32_t>(zeros[0])};
}

Value centred(const Context& c, int index) {
  return ops::centred(c.builder(), integers(c, index), DType::I32);
}

Activation activation_option(const Context& c) {
  const auto number = c.options().choice("fused_activation_function");
  if (number >= static_cast<int>(Activation::SignBit))
    fail("its fused activation {} is not supported", number);
  return static_cast<Activation>(number);
}

Value activate(Builder& b, Value x, Activation activation) {
  if (activation == Activation::Tanh) return b.unary(Fn::Tanh, x);
  const Bounds bounds = bounds_of(activation);
  if (bounds.low != -kUnbounded) x = b.max(x, bounds.low);
  return bounds.high != kUnbounded ? b.min(x, bounds.high) : x;
}

Multiplier scale_ratio(const Context& c, double factor) {
  return to_multiplier(c.affine().scale * factor / c.output_affine().scale);
}

ops::Requantization to_output(const Context& c, std::vector<Multiplier> multipliers, Activation activation) {
  const Affine affine = c.output_affine();
  const DType dtype = c.output_dtype();
  if (dtype == DType::U32) fail("a quantised output cannot be u32");
  for (const Multiplier multiplier : multipliers) {
    if (multiplier.shift > 30) fail("its output's scale, {}, is too small for its inputs'", affine.scale);
  }
  const auto stored = [&](float real) {
    const double value = affine.zero + static_cast<double>(std::round(real / affine.scale));
    return static_cast<int32_t>(
        std::clamp(value, static_cast<double>(min_value(dtype)), static_cast<double>(max_value(dtype))));
  };
  const Bounds bounds = bounds_of(activation);
  return {std::move(multipliers), affine.zero, stored(bounds.low), stored(bounds.high), dtype};
}

Value requantize_sums(Builder& b, Value sums, const ops::Requantization& output) {
  if (sums.dtype() == DType::I32) return ops::requantize(b, sums, output);
  Ints mantissas;
  Ints shifts;
  for (const Multiplier multiplier : output.multipliers) {
    if (multiplier.shift > 14) fail("its output's scale is too small for its inputs'");
    mantissas.push_back(std::min<int64_t>((int64_t{multiplier.mantissa} + (1 << 15)) >> 16, INT16_MAX));
    shifts.push_back(14 - multiplier.shift);
  }
  const Value halves = b.apply(Fn::Shr, {b.mul(sums, b.ints(mantissas)), b.ints(shifts)});
  const Value stored = b.add(b.apply(Fn::Shr, {b.add(halves, 1), 1}), output.zero);
  return b.reshape(b.cast(b.clamp(stored, output.low, output.high), output.dtype), sums.shape());
}

Value look_up(const Context& c, Value table, Value indices) {
  const std::optional<Tensor> entries = c.translation().known.constant(table);
  return c.builder().take(entries ? c.builder().constant(*entries) : table, indices, 0);
}

Value tabulate(const Context& c, const std::function<Value(Value)>& function) {
  Builder& b = c.builder();
  const ops::Integers x = integers(c, 0);
  const DType dtype = x.stored.dtype();
  if (byte_size(dtype) > 1) return function(centred(c, 0));
  const Value table = function(b.sub(b.cast(b.cast(b.iota(256), dtype), DType::I32), x.zero));
  if (!is_bytes(table.dtype())) return look_up(c, table, b.cast(b.cast(x.stored, DType::U8), DType::I32));
  const std::optional<Tensor> entries = c.translation().known.constant(table);
  return b.lookup(x.stored, entries ? b.constant(*entries, "table") : table);
}

Value in_output_scale(const Context& c, int index) {
  const tflite::Quantization& own = c.input_info(index).quantization;
  const tflite::Quantization& wanted = c.output_info().quantization;
  const bool alike = own.scales == wanted.scales && own.zero_points == wanted.zero_points;
  if (alike || own.scales.size() != 1 || wanted.scales.size() != 1) return c.input(index);
  return quantize(c.builder(), c.real(index), wanted, c.output_dtype());
}

}  // namespace mlpk::import::lite
