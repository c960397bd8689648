// Convolutions and matrix products. A float input with quantised weights, the hybrid form, computes in
// floats on the dequantised weights.
#include <array>
#include <cstring>

#include "formats/base/lists.h"
#include "packager/import/tflite/linear.h"

namespace mlpk::import::lite {
namespace {

// What the options call the axes of a window.
std::string_view axis_letters(const Ints& taps) { return taps.size() == 3 ? "dhw" : "hw"; }

Shape weight_shape(const Context& c, int rank) {
  const Shape shape = c.input(1, rank).shape();
  if (!ir::to_extents(shape) || ir::product(shape) == 0)
    fail("its weights {} need a fixed size", to_string(shape));
  return shape;
}

Ints taps_of(const Shape& weights, int first, int count) {
  return mapped<int64_t>(std::span(weights).subspan(first, count), &Dim::constant_term);
}

// A PAD with zeros in front of a convolution becomes part of its window, and is never stored.
Value absorb_padding(const Context& c, Value x, ops::WindowSpec& spec) {
  const auto* pad = x.as<ir::Pad>();
  if (pad == nullptr || spec.padding != ops::Padding::Explicit) return x;
  const std::optional<Tensor> fill = c.translation().known.constant(x.input(1));
  if (!fill || fill->as_double(0) != (c.is_quantized() ? c.affine().zero : 0)) return x;
  Ints before;
  Ints after;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::optional<int64_t> first = pad->before[axis].constant();
    const std::optional<int64_t> last = (x.dim(axis) - x.input(0).dim(axis) - pad->before[axis]).constant();
    if (!first || !last || *first < 0 || *last < 0) return x;
    if (axis > 0 && axis < x.rank() - 1) {
      before.push_back(*first);
      after.push_back(*last);
    } else if (*first + *last > 0) {
      return x;
    }
  }
  spec.before = before;
  spec.after = after;
  return x.input(0);
}

// A bias as a vector, whatever axes of size 1 the file gives it.
Value bias_vector(const Context& c, int index, const Dim& channels, bool quantized) {
  if (!c.has(index)) return {};
  return c.builder().reshape(quantized ? c.input(index) : c.real(index), {channels});
}

void finish_floats(Context& c, Value sums, int bias, Activation activation) {
  Builder& b = c.builder();
  if (c.has(bias)) sums = b.add(sums, bias_vector(c, bias, sums.dim(-1), false));
  c.output(activate(b, sums, activation));
}

// One for each output channel, which lies on `axis` of the weights.
std::vector<Multiplier> channel_multipliers(const Context& c, int input, int axis) {
  const tflite::Quantization& weights = c.input_info(1).quantization;
  if (weights.scales.size() > 1 && weights.axis != axis) {
    fail("its weights have scales along axis {}; expected them along axis {}", weights.axis, axis);
  }
  const double input_scale = c.affine(input).scale;
  return mapped<Multiplier>(weights.scales, [&](const float scale) {
    return to_multiplier(input_scale * scale / c.output_affine().scale);
  });
}

// From integers without a zero point to their i32 sums of products with some weights.
using Product = std::function<Value(Value)>;

// Sums of products with 16-bit inputs may pass 32 bits, so each half of the input is summed by itself.
Value sums_of_halves(Builder& b, Value x, const Product& product) {
  const Value high = product(b.cast(b.apply(Fn::Shr, {x, 8}), DType::I8));
  const Value low = product(b.cast(x, DType::U8));
  return b.add(b.mul(b.cast(high, DType::I64), 256), b.cast(low, DType::I64));
}

// Requantises product(x) + bias. An int16 input with an i64 bias sums in 64 bits.
Value finish_integers(Builder& b, ops::Integers x, const Product& product, Value bias,
                      const ops::Requantization& output) {
  const Value data = signed_integers(b, x);
  const bool wide = x.stored.dtype() == DType::I16 && bias && bias.dtype() == DType::I64;
  const Value sums = wide ? sums_of_halves(b, data, product) : product(data);
  return requantize_sums(b, bias ? b.add(sums, b.cast(bias, sums.dtype())) : sums, output);
}

// `arrange` takes the weights' axes to [taps..., C / groups, M].
void convolve(Context& c, const Ints& sizes, const std::function<Value(Value)>& arrange, int channel_axis) {
  Builder& b = c.builder();
  ops::WindowSpec spec = window_options(c, sizes);
  spec.dilations = mapped<int64_t>(axis_letters(sizes), [&](char axis) {
    return c.positive_option(fmt::format("dilation_{}_factor", axis), "dilation", 1);
  });
  const Activation activation = activation_option(c);
  const bool quantized = c.is_quantized();
  c.input(0, static_cast<int>(spec.taps.size()) + 2);
  const Value x = absorb_padding(c, quantized ? c.input(0) : c.real(0), spec);
  const Value weights = arrange(quantized ? as_packed(c.input(1)) : c.real_weights(1));
  const ops::PlacedWindow placed = ops::place_window(b, spec, ops::spatial_shape(x));
  const int64_t groups = x.dim(-1).upper() / weights.dim(-2).upper();
  if (!quantized)
    return finish_floats(c, b.conv(x, weights, placed.window, groups, placed.result), 2, activation);

  const ops::Requantization output = to_output(c, channel_multipliers(c, 0, channel_axis), activation);
  const Value bias = bias_vector(c, 2, weights.dim(-1), true);
  const ops::Integers data = {x, integers(c, 0).zero};
  const ops::Integers taps = {weights, integers(c, 1).zero};
  if (x.dtype() != DType::I16) {
    return c.output(ops::integer_conv(b, c.translation().known, data, taps,
                                      bias ? b.cast(bias, DType::I32) : bias, placed, groups, output));
  }
  const Value signed_taps = signed_integers(b, taps);
  const auto product = [&](Value part) {
    return b.conv(part, signed_taps, placed.window, groups, placed.result);
  };
  c.output(finish_integers(b, data, product, bias, output));
}

void conv_2d(Context& c) {
  const auto arrange = [&](Value weights) { return c.builder().move_axis(weights, 0, -1); };
  convolve(c, taps_of(weight_shape(c, 4), 1, 2), arrange, 0);
}

// The depth multiplier in the options repeats what the shapes say, and converters have got it wrong.
void depthwise_conv_2d(Context& c) {
  const Shape shape = weight_shape(c, 4);
  const auto arrange = [&](Value weights) {
    return c.builder().reshape(weights, {shape[1], shape[2], 1, shape[3]});
  };
  convolve(c, taps_of(shape, 1, 2), arrange, 3);
}

void conv_3d(Context& c) { convolve(c, taps_of(weight_shape(c, 5), 0, 3), std::identity(), 4); }

// (the result's shape, weights, input, bias)
void transpose_conv(Context& c) {
  Builder& b = c.builder();
  const Shape shape = c.sizes(0, 4);
  const Shape result = {shape[1], shape[2]};
  // The padding is that of the convolution which would take the result back to the input.
  const ir::Window window =
      ops::place_window(b, window_options(c, taps_of(weight_shape(c, 4), 1, 2)), result).window;
  const Activation activation = activation_option(c);
  c.input(2, 4);
  const bool quantized = c.is_quantized(2);
  const Value weights =
      b.move_axis(quantized ? signed_integers(b, integers(c, 1)) : c.real_weights(1), 0, -1);
  const auto product = [&](Value x) { return ops::conv_transpose(b, x, weights, window, 1, result); };
  if (!quantized) return finish_floats(c, product(c.real(2)), 3, activation);
  const auto multipliers = channel_multipliers(c, 2, 0);
  Value bias = bias_vector(c, 3, weights.dim(-1), true);
  if (c.input(2).dtype() == DType::I16) bias = bias ? b.cast(bias, DType::I64) : b.scalar(DType::I64, 0);
  c.output(finish_integers(b, integers(c, 2), product, bias, to_output(c, multipliers, activation)));
}

// MediaPipe's: (input, weights, bias). Its options are a C struct of the padding, where SAME is 1 and VALID
// is 2, and the strides across and down.
void transpose_conv_bias(Context& c) {
  Builder& b = c.builder();
  std::array<int32_t, 3> fields{};
  const Bytes& options = c.node().custom_options;
  if (options.size() < sizeof(fields))
    fail("its options have {} bytes; expected {}", options.size(), sizeof(fields));
  std::memcpy(fields.data(), options.data(), sizeof(fields));
  const auto [padding, across, down] = fields;
  if (padding < 1 || padding > 2 || across < 1 || down < 1) {
    fail("its padding, {}, or its strides, {} and {}, are not valid", padding, down, across);
  }
  const Ints taps = taps_of(weight_shape(c, 4), 1, 2);
  ir::Window window = {{down, across}, {1, 1}};
  Shape result;
  for (int axis = 0; axis < 2; ++axis) {
    const Dim size = c.input(0, 4).dim(axis + 1);
    const int64_t stride = window.strides[axis];
    const Dim cut = padding == 1 ? max(Dim(taps[axis] - 1) - floor_mod(size - 1, stride), 0) : 0;
    window.before.push_back(floor_div(cut, 2));
    result.push_back((size - 1) * stride + taps[axis] - cut);
  }
  const Value sums =
      ops::conv_transpose(b, c.real(0), b.move_axis(c.real_weights(1), 0, -1), window, 1, result);
  finish_floats(c, sums, 2, Activation::None);
}

void fully_connected(Context& c) {
  Builder& b = c.builder();
  if (c.options().flag("weights_format")) fail("its weights are shuffled, which is not supported");
  const Activation activation = activation_option(c);
  const Shape weights = weight_shape(c, 2);
  Shape rows = {floor_div(c.input(0).type().size(), weights[1]), weights[1]};
  if (c.options().flag("keep_num_dims")) rows = c.input(0).shape();
  if (!c.is_quantized()) {
    return finish_floats(c, b.matmul(b.reshape(c.real(0), rows), b.transpose(c.real_weights(1), {1, 0})), 2,
                         activation);
  }
  c.output(quantized_dense(c, {b.reshape(c.input(0), rows), integers(c, 0).zero}, integers(c, 1),
                           bias_vector(c, 2, weights[0], true),
                           to_output(c, channel_multipliers(c, 0, 0), activation)));
}

void batch_matmul(Context& c) {
  Builder& b = c.builder();
  const auto oriented = [&](Value x, int index) {
    if (x.rank() < 2) fail("its input {} must be a matrix, but is {}", index, to_string(x.type()));
    return c.options().flag(index == 0 ? "adj_x" : "adj_y") ? b.move_axis(x, -1, -2) : x;
  };
  if (!c.is_quantized()) return c.output(b.matmul(oriented(c.real(0), 0), oriented(c.real_weights(1), 1)));

  const auto operand = [&](int index) {
    const bool wide = c.input(0).dtype() == DType::I16;
    return oriented(wide ? b.cast(centred(c, index), DType::I64) : signed_integers(b, integers(c, index)),
                    index);
  };
  const Value left = operand(0);
  const Value sums = b.matmul(left, operand(1));
  if (c.output_dtype() == DType::I32) return c.output(b.cast(sums, DType::I32));
  c.output(requantize_sums(b, sums, to_output(c, {scale_ratio(c, c.affine(1).scale)})));
}

}  // namespace

ops::WindowSpec window_options(const Context& c, const Ints& taps) {
  ops::WindowSpec spec = {.taps = taps, .dilations = Ints(taps.size(), 1)};
  for (const char axis : axis_letters(taps))
    spec.strides.push_back(c.positive_option(fmt::format("stride_{}", axis), "stride"));
  const int padding = c.options().choice("padding");
  if (padding != 0 && padding != 1) fail("its padding is {}; expected SAME or VALID", padding);
  spec.padding = padding == 0 ? ops::Padding::SameUpper : ops::Padding::Explicit;
  spec.before = spec.after = Ints(taps.size(), 0);
  return spec;
}

Value quantized_dense(const Context& c, ops::Integers x, ops::Integers weights, Value bias,
                      const ops::Requantization& output) {
  Builder& b = c.builder();
  weights.stored = b.transpose(as_packed(weights.stored), {1, 0});
  if (x.stored.dtype() != DType::I16) {
    return ops::integer_dense(b, c.translation().known, x, weights, bias ? b.cast(bias, DType::I32) : bias,
                              output);
  }
  const Value matrix = signed_integers(b, weights);
  const auto product = [&](Value part) { return b.matmul(part, matrix); };
  return finish_integers(b, x, product, bias ? bias : b.scalar(DType::I64, 0), output);
}

std::vector<Operator> linear_operators() {
  return {
      Operator("BATCH_MATMUL", batch_matmul).options("BatchMatMul").integers(),
      Operator("CONV_2D", conv_2d).options("Conv2D").integers(),
      Operator("CONV_3D", conv_3d).options("Conv3D").integers(),
      Operator("Convolution2DTransposeBias", transpose_conv_bias),
      Operator("DEPTHWISE_CONV_2D", depthwise_conv_2d).options("DepthwiseConv2D").integers(),
      Operator("FULLY_CONNECTED", fully_connected)
          .options("FullyConnected")
          .integers()
          .limit("no shuffled weights"),
      Operator("TRANSPOSE_CONV", transpose_conv).options("TransposeConv").integers().known("output shape"),
  };
}

}  // namespace mlpk::import::lite
