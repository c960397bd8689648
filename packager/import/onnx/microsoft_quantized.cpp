// The quantised operators that ONNX Runtime's quantisers write. Products are exact in integers. The rest
// dequantise, compute in float32 and quantise again.
#include "packager/import/onnx/linear.h"
#include "packager/import/onnx/quantization.h"
#include "packager/ops/math.h"
#include "packager/ops/movement.h"

namespace mlpk::import {

namespace {

// ---- Products

void output_with_bias(Context& c, Value y, int bias) {
  c.output(c.has_input(bias) ? c.builder().add(y, c.input(bias, 1)) : y);
}

void dynamic_quantize_matmul(Context& c) {
  Builder& b = c.builder();
  const ops::Quantized left = ops::quantize_dynamically(b, c.input(0));
  output_with_bias(c, ops::quantized_matmul(b, left, right_operand(c, c.input(1), 2, 3)), 4);
}

void matmul_integer_to_float(Context& c) {
  const ops::Quantized left = left_operand(c, c.input(0), 2, 4);
  output_with_bias(c, ops::quantized_matmul(c.builder(), left, right_operand(c, c.input(1), 3, 5)), 6);
}

void qgemm(Context& c) {
  Builder& b = c.builder();
  const auto matrix = [&](int index, std::string_view flag) {
    return c.flag_attr(flag) ? b.transpose(c.input(index, 2), {1, 0}) : c.input(index, 2);
  };
  const auto [left, left_quantization] = left_operand(c, matrix(0, "transA"), 1, 2);
  const auto [right, right_quantization] = right_operand(c, matrix(3, "transB"), 4, 5);
  Value sums = ops::integer_matmul(b, left, left_quantization.zero, right, right_quantization.zero);
  if (c.has_input(6)) sums = b.add(sums, c.input(6));
  const Value unit =
      b.mul(b.mul(left_quantization.scale, c.float_attr("alpha", 1)), right_quantization.scale);
  c.output(c.has_input(7) ? requantize(c, sums, unit, 7) : ops::dequantize(b, sums, {unit, {}}));
}

// ---- Through float32. A tensor is followed by its scale and zero point.

Value real_input(Context& c, int index) {
  return ops::dequantize(c.builder(), c.input(index), tensor_quantization(c, index + 1, index + 2));
}

// The result has the type of the input at `like`.
void quantized_output(Context& c, Value y, int scale, int like = 0) {
  c.output(ops::quantize(c.builder(), y, tensor_quantization(c, scale, scale + 1), c.input(like).dtype()));
}

// The operands' scales are divided by the result's, as in ONNX Runtime, so that no element is.
void qlinear_binary(Context& c, Fn fn) {
  Builder& b = c.builder();
  const ops::Quantization result = tensor_quantization(c, 6, 7);
  const auto in_steps = [&](int index) {
    ops::Quantization given = tensor_quantization(c, index + 1, index + 2);
    given.scale = b.div(given.scale, result.scale);
    return ops::dequantize(b, c.input(index), given);
  };
  const Value left = in_steps(0);
  const Value steps = b.apply(fn, {left, fn == Fn::Add ? in_steps(3) : real_input(c, 3)});
  c.output(ops::round_to_stored(b, steps, result.zero, c.input(0).dtype()));
}

void qlinear_sigmoid(Context& c) { quantized_output(c, c.builder().unary(Fn::Sigmoid, real_input(c, 0)), 3); }

void qlinear_leaky_relu(Context& c) {
  quantized_output(c, ops::leaky_relu(c.builder(), real_input(c, 0), c.float_attr("alpha", 0.01F)), 3);
}

void qlinear_where(Context& c) {
  quantized_output(c, c.builder().apply(Fn::Select, {c.input(0), real_input(c, 1), real_input(c, 4)}), 7, 1);
}

void qlinear_concat(Context& c) {
  Values parts;
  for (int index = 2; index < c.input_count(); index += 3) parts.push_back(real_input(c, index));
  quantized_output(c, c.builder().concat(parts, c.axis_attr("axis", 0, c.input(2).rank())), 0, 2);
}

void qlinear_softmax(Context& c) {
  Builder& b = c.builder();
  const Value x = real_input(c, 0);
  const int axis = c.axis_attr("axis", -1, x.rank());
  // It has the meaning of the Softmax that it replaced, which before opset 13 took all axes from this one.
  const Value rows = c.int_attr("opset") < 13 ? ops::flatten_from(b, x, axis) : x;
  quantized_output(c, b.reshape(b.softmax(rows, axis), x.shape()), 3);
}

// `pool` maps stored numbers to real ones, both with their channels last.
void qlinear_pool(Context& c, const std::function<Value(Value, const ops::Quantization&)>& pool) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  if (x.rank() < 3) fail("the input is {}; expected a batch, channels and spatial axes", to_string(x.type()));
  const bool last = c.flag_attr("channels_last");
  const Value y = pool(last ? x : ops::to_channels_last(b, x), tensor_quantization(c, 1, 2));
  quantized_output(c, last ? y : ops::to_channels_first(b, y), 3);
}

void qlinear_average_pool(Context& c) {
  qlinear_pool(c, [&, &b = c.builder()](Value x, const ops::Quantization& quantization) {
    ops::WindowSpec spec = read_window(c, c.ints_attr("kernel_shape"));
    spec.ceil_mode = c.flag_attr("ceil_mode");
    const ops::PlacedWindow placed = ops::place_window(b, spec, ops::spatial_shape(x));
    return ops::average_pool(b, ops::dequantize(b, x, quantization), placed,
                             c.flag_attr("count_include_pad"));
  });
}

// The sum is exact in integers.
void qlinear_global_average_pool(Context& c) {
  qlinear_pool(c, [&b = c.builder()](Value x, const ops::Quantization& quantization) {
    Axes spatial = ir::all_axes(x.rank() - 1);
    spatial.erase(spatial.begin());
    const Dim count = ir::product(ops::spatial_shape(x));
    const DType wide = count.upper() < INT32_MAX / 256 ? DType::I32 : DType::I64;
    const Value terms = b.cast(b.size(count), wide);
    Value sums = b.reduce(Reduction::Sum, b.cast(x, wide), spatial);
    if (quantization.zero) sums = b.sub(sums, b.mul(terms, b.cast(quantization.zero, wide)));
    return b.mul(b.div(b.cast(sums, DType::F32), b.cast(terms, DType::F32)),
                 b.cast(quantization.scale, DType::F32));
  });
}

}  // namespace

std::vector<Operator> microsoft_quantized_operators() {
  return {
      Operator("DynamicQuantizeMatMul", dynamic_quantize_matmul).in(kMicrosoftDomain),
      Operator("MatMulIntegerToFloat", matmul_integer_to_float).in(kMicrosoftDomain),
      Operator("QGemm", qgemm).in(kMicrosoftDomain),
      Operator("QLinearAdd", [](Context& c) { qlinear_binary(c, Fn::Add); }).in(kMicrosoftDomain),
      Operator("QLinearMul", [](Context& c) { qlinear_binary(c, Fn::Mul); }).in(kMicrosoftDomain),
      Operator("QLinearSigmoid", qlinear_sigmoid).in(kMicrosoftDomain),
      Operator("QLinearLeakyRelu", qlinear_leaky_relu).in(kMicrosoftDomain),
      Operator("QLinearWhere", qlinear_where).in(kMicrosoftDomain),
      Operator("QLinearConcat", qlinear_concat).in(kMicrosoftDomain),
      Operator("QLinearSoftmax", qlinear_softmax).in(kMicrosoftDomain),
      Operator("QLinearAveragePool", qlinear_average_pool).in(kMicrosoftDomain),
      Operator("QLinearGlobalAveragePool", qlinear_global_average_pool).in(kMicrosoftDomain),
  };
}

}  // namespace mlpk::import
