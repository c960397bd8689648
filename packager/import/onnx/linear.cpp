// Matrix products and convolutions. The primitives have channels last; a pass cancels the transposes.
#include "packager/import/onnx/families.h"
#include "packager/import/onnx/gemm.h"
#include "packager/import/onnx/window_attributes.h"

namespace mlpk::import {
namespace {

void matmul(Context& c) {
  const Value left = c.input(0);
  c.output(c.builder().matmul(left, c.input(1)));
}

void gemm(Context& c) {
  if (c.opset() < 7) c.ignore_attr("broadcast");  // permits what later opsets always do
  c.output(general_product(c));
}

// Each selection reads its own matrix, so a token costs only the groups that it has chosen.
void grouped_matmul(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0, 2);
  const Value weights = c.flag_attr("transB") ? b.move_axis(c.input(1, 3), -1, -2) : c.input(1, 3);
  const Value groups = c.input(2, 2);
  b.require_eq(groups.dim(0), x.dim(0), "the numbers of tokens and of their selections");
  const Value chosen = b.flatten(groups);
  const Value rows = b.repeat(chosen.dim(0), {}, [&](const Values& parameters) {
    const Value token = b.take(x, b.div(parameters[0], b.size(groups.dim(1))), 0);
    return Values{b.matmul(token, b.take(weights, b.take(chosen, parameters[0], 0), 0))};
  })[0];
  const Value y = b.reshape(rows, {groups.dim(0), groups.dim(1), weights.dim(2)});
  c.output(c.has_input(3) ? b.add(y, b.take(c.input(3, 2), groups, 0)) : y);
}

void add_bias_and_output(Context& c, Value channels_last) {
  Builder& b = c.builder();
  if (c.has_input(2)) channels_last = b.add(channels_last, b.reshape(c.input(2), {channels_last.dim(-1)}));
  c.output(ops::to_channels_first(b, channels_last));
}

void conv(Context& c) {
  const Value x = c.input(0);
  add_bias_and_output(c, convolve_channels_last(c, x, c.input(1)));
}

// [C, M / groups, taps...] -> [taps..., C / groups, M]
Value transposed_weights(Builder& b, Value weights, int64_t groups) {
  if (groups < 1 || weights.dim(0).constant_term() % groups != 0) {
    fail("{} input channels do not divide into {} groups", to_string(weights.dim(0)), groups);
  }
  const Dim group_inputs = floor_div(weights.dim(0), groups);
  Shape shape(weights.shape().begin() + 2, weights.shape().end());
  const Value grouped = b.reshape(weights, {groups, group_inputs, weights.dim(1), ir::product(shape)});
  shape.insert(shape.end(), {group_inputs, weights.dim(1) * groups});
  return b.reshape(b.transpose(grouped, {3, 1, 0, 2}), shape);
}

void conv_transpose(Context& c) {
  Builder& b = c.builder();
  const Value weights = c.input(1);
  const ops::WindowSpec spec = read_window(c, read_taps(c, weights));
  const Value x = c.input(0, weights.rank());
  const int axes = x.rank() - 2;
  const Ints extra = c.ints_attr("output_padding", Ints(axes, 0));
  Ints sizes = c.ints_attr("output_shape", {});
  if (std::ssize(sizes) == x.rank()) sizes.erase(sizes.begin(), sizes.begin() + 2);
  if (std::ssize(extra) != axes || (!sizes.empty() && std::ssize(sizes) != axes)) {
    fail("its output_padding and output_shape need {} values each", axes);
  }

  ir::Window window = {spec.strides, spec.dilations, {}};
  Shape result;
  for (int axis = 0; axis < axes; ++axis) {
    const Dim& size = x.dim(axis + 2);
    const Dim full =
        (size - 1) * spec.strides[axis] + Dim(spec.taps[axis] - 1) * spec.dilations[axis] + 1 + extra[axis];
    if (sizes.empty() && spec.padding == ops::Padding::Explicit) {
      window.before.emplace_back(spec.before[axis]);
      result.push_back(full - spec.before[axis] - spec.after[axis]);
      continue;
    }
    result.push_back(sizes.empty() ? size * spec.strides[axis] : sizes[axis]);
    const Dim total = max(full - result.back(), 0);
    window.before.push_back(spec.padding == ops::Padding::SameUpper ? floor_div(total, 2)
                                                                    : ceil_div(total, 2));
  }
  const int64_t groups = c.int_attr("group", 1);
  const Value taps_first = transposed_weights(b, weights, groups);
  add_bias_and_output(
      c, ops::conv_transpose(b, ops::to_channels_last(b, x), taps_first, window, groups, result));
}

}  // namespace

std::vector<Operator> linear_operators() {
  return {
      Operator("Conv", conv),     Operator("ConvTranspose", conv_transpose),
      Operator("Gemm", gemm),     Operator("GroupedMatMul", grouped_matmul).since(29),
      Operator("MatMul", matmul),
  };
}

}  // namespace mlpk::import
