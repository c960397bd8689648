// Normalisations. Those that measure their own input go through the Normalize primitive.
#include "packager/import/onnx/context.h"
#include "packager/ops/movement.h"

namespace mlpk::import {
namespace {

constexpr float kDefaultEpsilon = 1e-5F;

struct Moments {
  Value mean;
  Value variance;
};

Moments moments(Builder& b, Value x, const Axes& axes) {
  const Value mean = b.mean(x, axes);
  const Value centered = b.sub(x, mean);
  return {mean, b.mean(b.mul(centered, centered), axes)};
}

// An input with one value for each channel, or with `spatial` off for each element, to broadcast with x.
Value per_channel(Context& c, int index, Value x) {
  Builder& b = c.builder();
  const Value given = b.cast(c.input(index), x.dtype());
  if (given.rank() != 1 || x.rank() < 2) return given;
  return ops::along_axis(b, b.reshape(given, {x.dim(1)}), 1, x.rank());
}

// In training a batch is normalised by its own moments, which also update the running ones.
Moments train_moments(Context& c, Value x, double momentum) {
  Builder& b = c.builder();
  Axes axes = ir::all_axes(x.rank());
  std::erase(axes, 1);
  const Moments batch = moments(b, x, axes);
  for (const int output : {1, 2}) {
    const Value measured = output == 1 ? batch.mean : batch.variance;
    const Value running =
        b.add(b.mul(per_channel(c, output + 2, x), momentum), b.mul(measured, 1 - momentum));
    c.exact_output(output, b.narrow(b.flatten(running), c.datum(output + 2).value.dtype()));
  }
  return batch;
}

void batch_normalization(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  // The parameters' shapes show the first, and whether the running moments are outputs shows the second.
  if (c.opset() < 9) c.ignore_attr("spatial");
  if (c.opset() < 7) c.ignore_attr("is_test");
  const double momentum = c.float_attr("momentum", 0.9F);
  const bool trains = c.opset() < 14 ? c.wants_output(1) || c.wants_output(2) : c.flag_attr("training_mode");
  const Moments used =
      trains ? train_moments(c, x, momentum) : Moments{per_channel(c, 3, x), per_channel(c, 4, x)};
  const Value deviation = b.unary(Fn::Sqrt, b.add(used.variance, c.float_attr("epsilon", kDefaultEpsilon)));
  const Value factor = b.div(per_channel(c, 1, x), deviation);
  const Value offset = b.sub(per_channel(c, 2, x), b.mul(used.mean, factor));
  c.output(b.add(b.mul(x, factor), offset));
}

// Over all axes from `axis` on.
Value normalize_from(Builder& b, Value x, int axis, bool center, double epsilon) {
  return b.reshape(b.normalize(ops::flatten_from(b, x, axis), center, epsilon), x.shape());
}

void layer_normalization(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  const int axis = c.axis_attr("axis", -1, x.rank());
  const double epsilon = c.float_attr("epsilon", kDefaultEpsilon);
  const Value normalized = normalize_from(b, x, axis, true, epsilon);
  const Value scaled = b.mul(normalized, b.cast(c.input(1), x.dtype()));
  c.output(c.has_input(2) ? b.add(scaled, b.cast(c.input(2), x.dtype())) : scaled);

  const DType stash = c.dtype_attr("stash_type", DType::F32);
  if (!c.wants_output(1) && !c.wants_output(2)) return;
  const Axes all = ir::all_axes(x.rank());
  const Moments measured = moments(b, x, Axes(all.begin() + axis, all.end()));
  c.exact_output(1, b.cast(measured.mean, stash));
  c.exact_output(2, b.cast(b.div(1.0, b.unary(Fn::Sqrt, b.add(measured.variance, epsilon))), stash));
}

void rms_normalization(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  c.ignore_attr("stash_type");  // the sums are never less precise than f32
  const int axis = c.axis_attr("axis", -1, x.rank());
  const Value normalized = normalize_from(b, x, axis, false, c.float_attr("epsilon", kDefaultEpsilon));
  const Value scale = c.input(1);
  c.exact_output(0, b.narrow(b.mul(b.cast(normalized, scale.dtype()), scale), c.datum(1).value.dtype()));
}

Value channels_first_input(Context& c) {
  const Value x = c.input(0);
  if (x.rank() < 2) fail("its input needs a batch and channels, but is {}", to_string(x.type()));
  return x;
}

Value scale_and_shift(Context& c, Value x) {
  const Value scaled = c.builder().mul(x, per_channel(c, 1, x));
  return c.builder().add(scaled, per_channel(c, 2, x));
}

void instance_normalization(Context& c) {
  const Value x = channels_first_input(c);
  c.output(
      scale_and_shift(c, normalize_from(c.builder(), x, 2, true, c.float_attr("epsilon", kDefaultEpsilon))));
}

void group_normalization(Context& c) {
  Builder& b = c.builder();
  const Value x = channels_first_input(c);
  c.ignore_attr("stash_type");  // the sums are never less precise than f32
  const int64_t groups = c.positive_attr("num_groups");
  const Dim channels = floor_div(x.dim(1), groups);
  const Value grouped =
      b.reshape(x, {x.dim(0), groups, channels * ir::product(std::span(x.shape()).subspan(2))});
  const Value normalized = b.normalize(grouped, true, c.float_attr("epsilon", kDefaultEpsilon));
  // Opset 18 has a scale and a bias for each group, and opset 21 for each channel.
  c.output(c.opset() < 21 ? b.reshape(scale_and_shift(c, normalized), x.shape())
                          : scale_and_shift(c, b.reshape(normalized, x.shape())));
}

void lp_normalization(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  const int axis = c.axis_attr("axis", -1, x.rank());
  const int64_t p = c.int_attr("p", 2);
  if (p != 1 && p != 2) fail("p must be 1 or 2, but is {}", p);
  const Value sum = b.reduce(Reduction::Sum, p == 1 ? b.unary(Fn::Abs, x) : b.mul(x, x), {axis});
  const Value norm = p == 1 ? sum : b.unary(Fn::Sqrt, sum);
  c.output(b.div(x, b.select(b.eq(norm, 0.0), 1.0, norm)));
}

void mean_variance_normalization(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  const bool is_experimental = c.opset() < 9;
  Ints axes = {0, 2, 3};
  if (!is_experimental) axes = c.ints_attr("axes", axes);
  if (is_experimental && c.flag_attr("across_channels")) axes.push_back(1);
  const Moments measured =
      moments(b, x, axes.empty() ? ir::all_axes(x.rank()) : normalize_axes(axes, x.rank()));
  const Value centered = b.sub(x, measured.mean);
  const double epsilon = c.opset() < 29 ? 1e-9 : c.float_attr("epsilon", 1e-9F);
  const bool scales = !is_experimental || c.flag_attr("normalize_variance", true);
  c.output(scales ? b.div(centered, b.add(b.unary(Fn::Sqrt, measured.variance), epsilon)) : centered);
}

// The sum over neighbouring channels is a pool whose spatial axis is the channels.
void local_response_normalization(Context& c) {
  Builder& b = c.builder();
  const Value x = channels_first_input(c);
  const int64_t size = c.positive_attr("size");
  const Value squares = ops::flatten_from(b, b.mul(x, x), 2);
  const Value sums = b.pool(Reduction::Sum, squares, {size}, {{1}, {1}, {(size - 1) / 2}}, {x.dim(1)});
  const Value scaled =
      b.mul(b.reshape(sums, x.shape()), c.float_attr("alpha", 1e-4F) / static_cast<double>(size));
  const Value base = b.add(scaled, c.float_attr("bias", 1));
  c.output(b.mul(x, b.apply(Fn::Pow, {base, -c.float_attr("beta", 0.75F)})));
}

}  // namespace

std::vector<Operator> normalization_operators() {
  return {
      Operator("BatchNormalization", batch_normalization),
      Operator("GroupNormalization", group_normalization).since(18),
      Operator("InstanceNormalization", instance_normalization),
      Operator("LRN", local_response_normalization),
      // ONNX Runtime's optimiser writes it in opsets from before it was standard.
      Operator("LayerNormalization", layer_normalization),
      Operator("LpNormalization", lp_normalization),
      Operator("MeanVarianceNormalization", mean_variance_normalization),
      Operator("RMSNormalization", rms_normalization).since(23),
      // ONNX Runtime's older name for it, which it puts in the default domain.
      Operator("SimplifiedLayerNormalization", rms_normalization)
          .limit("No outputs of statistics for training"),
  };
}

}  // namespace mlpk::import
