// Matrix products and convolutions. The primitives have channels last; a pass cancels the transposes.
#include <algorithm>

#include "packager/import/onnx/linear.h"

namespace mlpk::import {
namespace {

void check_positive(std::string_view name, const Ints& values) {
  if (std::ranges::any_of(values, [](int64_t value) { return value < 1 || value > INT32_MAX; })) {
    fail("its {} must be from 1 to {}, but are {}", name, INT32_MAX, to_string(ir::to_shape(values)));
  }
}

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

Value scaled(Builder& b, Value x, double factor) {
  if (factor == 1) return x;
  return b.cast(b.mul(is_float(x.dtype()) ? x : b.cast(x, DType::F64), factor), x.dtype());
}

Value general_product(Context& c) {
  Builder& b = c.builder();
  const auto matrix = [&](int index, std::string_view transposed) {
    const Value given = index == 0 && c.opset() >= 29 ? c.input(0) : c.input(index, 2);
    return c.flag_attr(transposed) && given.rank() > 1 ? b.move_axis(given, -1, -2) : given;
  };
  const Value left = matrix(0, "transA");
  const Value product = scaled(b, b.matmul(left, matrix(1, "transB")), c.float_attr("alpha", 1));
  const double beta = c.float_attr("beta", 1);
  const bool has_addend = c.has_input(2) && beta != 0;
  return has_addend ? b.reshape(b.add(product, scaled(b, c.input(2), beta)), product.shape()) : product;
}

ops::WindowSpec read_window(Context& c, Ints taps) {
  const size_t axes = taps.size();
  ops::WindowSpec spec = {std::move(taps), c.counted_ints_attr("strides", axes, 1),
                          c.counted_ints_attr("dilations", axes, 1)};
  check_positive("window's sizes", spec.taps);
  check_positive("strides", spec.strides);
  check_positive("dilations", spec.dilations);

  Ints pads = c.counted_ints_attr("pads", 2 * axes, 0);
  const std::string mode = c.choice_attr("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
  if (mode == "VALID") pads.assign(2 * axes, 0);
  if (mode == "SAME_UPPER") spec.padding = ops::Padding::SameUpper;
  if (mode == "SAME_LOWER") spec.padding = ops::Padding::SameLower;
  const auto middle = pads.begin() + static_cast<ptrdiff_t>(axes);
  spec.before.assign(pads.begin(), middle);
  spec.after.assign(middle, pads.end());
  return spec;
}

Ints read_taps(Context& c, Value weights) {
  const std::optional<Ints> extents = ir::to_extents(weights.shape());
  if (!extents || extents->size() < 3) {
    fail("its weights must have a fixed shape of rank 3 or more, but are {}", to_string(weights.type()));
  }
  Ints taps(extents->begin() + 2, extents->end());
  const Ints stated = c.ints_attr("kernel_shape", taps);
  if (stated != taps) {
    fail("its kernel_shape is {}, but its weights are {}", to_string(ir::to_shape(stated)),
         to_string(weights.type()));
  }
  return taps;
}

Value convolve_channels_last(Context& c, Value x, Value weights) {
  Builder& b = c.builder();
  const ops::WindowSpec spec = read_window(c, read_taps(c, weights));
  if (x.rank() != weights.rank()) {
    fail("its input {} and weights {} differ in rank", to_string(x.type()), to_string(weights.type()));
  }
  const ops::PlacedWindow placed = ops::place_window(b, spec, Shape(x.shape().begin() + 2, x.shape().end()));
  const Value taps_first = b.move_axis(ops::to_channels_last(b, weights), 0, -1);
  return b.conv(ops::to_channels_last(b, x), taps_first, placed.window, c.int_attr("group", 1),
                placed.result);
}

std::vector<Operator> linear_operators() {
  return {
      Operator("Conv", conv),     Operator("ConvTranspose", conv_transpose),
      Operator("Gemm", gemm),     Operator("GroupedMatMul", grouped_matmul).since(29),
      Operator("MatMul", matmul),
  };
}

}  // namespace mlpk::import
