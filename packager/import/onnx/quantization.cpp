#include "packager/import/onnx/quantization.h"

#include "packager/import/onnx/linear.h"

namespace mlpk::import {

namespace {

Value as_scalar(Builder& b, Value parameter) {
  if (!parameter) return {};
  if (parameter.type().size() != 1) {
    fail("expected one scale and one zero point for the whole tensor, found {}", to_string(parameter.type()));
  }
  return b.reshape(parameter, {});
}

// A parameter with one element becomes a scalar, so that it adds no axes to a product.
Value for_columns(Builder& b, Value parameter) {
  return parameter && parameter.type().size() == 1 ? as_scalar(b, parameter) : parameter;
}

Value for_rows(Builder& b, Value parameter) {
  parameter = for_columns(b, parameter);
  return parameter && parameter.rank() == 1 ? b.unsqueeze(parameter, 1) : parameter;
}

// The type that an attribute names, in which 0 stands for none.
DType type_attr_or(Context& c, std::string_view name, DType fallback) {
  return c.int_attr(name, 0) == 0 ? fallback : c.dtype_attr(name);
}

ops::Quantization spread_quantization(Context& c) {
  const int64_t axis = c.int_attr("axis", 1);
  const int64_t block_size = c.int_attr("block_size", 0);
  const Shape& shape = c.input(0).shape();
  Builder& b = c.builder();
  if (block_size != 0) return ops::in_blocks(b, c.input(1), zero_point(c, 2), shape, axis, block_size);
  return {ops::spread(b, c.input(1), shape, axis), ops::spread(b, zero_point(c, 2), shape, axis)};
}

void quantize_linear(Context& c) {
  Builder& b = c.builder();
  const DType dtype = type_attr_or(c, "output_dtype", c.has_input(2) ? c.input(2).dtype() : DType::U8);
  if (c.has_input(2) && c.input(2).dtype() != dtype) {
    fail("output_dtype is {}, but the zero point is {}", name(dtype), name(c.input(2).dtype()));
  }
  const ops::Quantization quantization = ops::without_blocks(b, spread_quantization(c), c.input(0).shape());
  const DType scale_type = quantization.scale.dtype();
  const bool half = scale_type == DType::F16 || scale_type == DType::BF16;
  const DType precision = type_attr_or(c, "precision", half ? scale_type : DType::F32);
  if (!is_float(precision)) fail("precision is {}; expected a float type", name(precision));

  // The quotient is rounded to the precision asked for, since that decides which step a value lands on.
  const DType wide = precision == DType::F64 ? DType::F64 : DType::F32;
  const auto rounded = [&](Value x) { return b.cast(b.cast(b.widen(x), precision), wide); };
  const Value x = rounded(c.input(0));
  const Value steps = rounded(b.div(x, rounded(quantization.scale)));
  c.output(ops::round_to_stored(b, steps, quantization.zero, dtype, c.flag_attr("saturate", true)));
}

void dequantize_linear(Context& c) {
  Builder& b = c.builder();
  const DType dtype = type_attr_or(c, "output_dtype", c.input(1).dtype());
  const Value real = ops::dequantize(b, c.input(0), spread_quantization(c));
  c.output(is_storage_only(dtype) ? b.narrow(real, dtype) : b.cast(real, dtype));
}

void dynamic_quantize_linear(Context& c) {
  const ops::Quantized quantized = ops::quantize_dynamically(c.builder(), c.input(0));
  c.output(0, quantized.stored);
  c.output(1, quantized.quantization.scale);
  c.output(2, quantized.quantization.zero);
}

void matmul_integer(Context& c) {
  Builder& b = c.builder();
  const Value left_zero = for_rows(b, zero_point(c, 2));
  c.output(ops::integer_matmul(b, c.input(0), left_zero, c.input(1), for_columns(b, zero_point(c, 3))));
}

void qlinear_matmul(Context& c) {
  Builder& b = c.builder();
  const auto [left, left_quantization] = left_operand(c, c.input(0), 1, 2);
  const auto [right, right_quantization] = right_operand(c, c.input(3), 4, 5);
  if (is_float(left.dtype()) || is_float(right.dtype())) {
    const Value real_left = ops::dequantize(b, left, left_quantization);
    const Value product = b.matmul(real_left, ops::dequantize(b, right, right_quantization));
    c.output(requantize(c, product, b.scalar(DType::F32, 1), 6));
    return;
  }
  const Value sums = ops::integer_matmul(b, left, left_quantization.zero, right, right_quantization.zero);
  c.output(requantize(c, sums, b.mul(left_quantization.scale, right_quantization.scale), 6));
}

// Zero points are subtracted first, in 16 bits, because the padding stands for the real value 0.
Value integer_conv(Context& c, Value x, Value x_zero, Value weights, Value weight_zero) {
  Builder& b = c.builder();
  const auto centered = [&](Value stored, Value zero) {
    if (stored.dtype() != DType::U8 && stored.dtype() != DType::I8) {
      fail("expected 8-bit integers, found {}", to_string(stored.type()));
    }
    if (!zero) return stored;
    const Value wide = b.cast(stored, DType::I16);
    return b.sub(wide, b.cast(zero, DType::I16));
  };
  x = centered(x, as_scalar(b, x_zero));
  return convolve_channels_last(c, x, centered(weights, ops::spread(b, weight_zero, weights.shape(), 0)));
}

void conv_integer(Context& c) {
  const Value sums = integer_conv(c, c.input(0), zero_point(c, 2), c.input(1), zero_point(c, 3));
  c.output(ops::to_channels_first(c.builder(), sums));
}

void qlinear_conv(Context& c) {
  Builder& b = c.builder();
  const bool channels_last = c.flag_attr("channels_last");
  const Value x = channels_last ? ops::to_channels_first(b, c.input(0)) : c.input(0);
  Value sums = integer_conv(c, x, zero_point(c, 2), c.input(3), zero_point(c, 5));
  if (c.has_input(8)) sums = b.add(sums, c.input(8, 1));
  const Value weight_scale = ops::spread(b, c.input(4), sums.shape(), -1);
  const Value y = requantize(c, sums, b.mul(as_scalar(b, c.input(1)), weight_scale), 6);
  c.output(channels_last ? y : ops::to_channels_first(b, y));
}

}  // namespace

Value zero_point(Context& c, int index) {
  return c.has_input(index) && !is_known_as(c, c.input(index), 0) ? c.input(index) : Value();
}

ops::Quantization tensor_quantization(Context& c, int scale, int zero) {
  return {as_scalar(c.builder(), c.input(scale)), as_scalar(c.builder(), zero_point(c, zero))};
}

ops::Quantized left_operand(Context& c, Value stored, int scale, int zero) {
  return {stored, {for_rows(c.builder(), c.input(scale)), for_rows(c.builder(), zero_point(c, zero))}};
}

ops::Quantized right_operand(Context& c, Value stored, int scale, int zero) {
  return {stored, {for_columns(c.builder(), c.input(scale)), for_columns(c.builder(), zero_point(c, zero))}};
}

Value requantize(Context& c, Value sums, Value unit, int scale) {
  Builder& b = c.builder();
  const ops::Quantization result = left_operand(c, sums, scale, scale + 1).quantization;
  const Value steps = ops::dequantize(b, sums, {b.div(unit, result.scale), {}});
  return ops::round_to_stored(b, steps, result.zero, c.input(scale + 1).dtype());
}

std::vector<Operator> quantization_operators() {
  return {
      Operator("QuantizeLinear", quantize_linear).since(10).type_sensitive(),
      Operator("DequantizeLinear", dequantize_linear).since(10).type_sensitive(),
      Operator("DynamicQuantizeLinear", dynamic_quantize_linear).since(11),
      Operator("MatMulInteger", matmul_integer).since(10),
      Operator("ConvInteger", conv_integer).since(10),
      Operator("QLinearMatMul", qlinear_matmul).since(10),
      Operator("QLinearConv", qlinear_conv).since(10),
      Operator("QuantizeLinear", quantize_linear).in(kMicrosoftDomain).type_sensitive(),
      Operator("DequantizeLinear", dequantize_linear).in(kMicrosoftDomain).type_sensitive(),
      Operator("QLinearConv", qlinear_conv).in(kMicrosoftDomain),
  };
}

}  // namespace mlpk::import
