// Activations, the softmax family, and the retired scaling operators that old files hold.
#include "packager/import/onnx/context.h"
#include "packager/import/onnx/families.h"
#include "packager/ops/math.h"
#include "packager/ops/movement.h"

namespace mlpk::import {
namespace {

void relu(Context& c) { c.output(ops::relu(c.builder(), c.input(0))); }
void sigmoid(Context& c) { c.output(c.builder().unary(Fn::Sigmoid, c.input(0))); }
void tanh(Context& c) { c.output(c.builder().unary(Fn::Tanh, c.input(0))); }
void softplus(Context& c) { c.output(ops::softplus(c.builder(), c.input(0))); }
void softsign(Context& c) { c.output(ops::softsign(c.builder(), c.input(0))); }
void hard_swish(Context& c) { c.output(ops::hard_swish(c.builder(), c.input(0))); }
void elu(Context& c) { c.output(ops::elu(c.builder(), c.input(0), c.float_attr("alpha", 1))); }
void swish(Context& c) { c.output(ops::swish(c.builder(), c.input(0), c.float_attr("alpha", 1))); }

void leaky_relu(Context& c) {
  c.output(ops::leaky_relu(c.builder(), c.input(0), c.float_attr("alpha", 0.01F)));
}

void thresholded_relu(Context& c) {
  c.output(ops::thresholded_relu(c.builder(), c.input(0), c.float_attr("alpha", 1)));
}

void hard_sigmoid(Context& c) {
  c.output(
      ops::hard_sigmoid(c.builder(), c.input(0), c.float_attr("alpha", 0.2F), c.float_attr("beta", 0.5F)));
}

void prelu(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  Value slope = c.input(1);
  // Before broadcasting came to opset 7, a vector had one slope for each channel.
  if (c.opset() < 7 && slope.rank() == 1 && x.rank() > 1) slope = ops::along_axis(b, slope, 1, x.rank());
  c.output(ops::leaky_relu(b, x, slope));
}

void selu(Context& c) {
  Builder& b = c.builder();
  const bool is_first = c.opset() < 6;
  const Value unscaled = ops::elu(b, c.input(0), c.float_attr("alpha", is_first ? 1.6732F : 1.6732632F));
  c.output(b.mul(unscaled, c.float_attr("gamma", is_first ? 1.0507F : 1.050701F)));
}

void celu(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  const double alpha = c.float_attr("alpha", 1);
  c.output(b.add(ops::relu(b, x), b.min(b.mul(b.unary(Fn::Expm1, b.div(x, alpha)), alpha), 0.0)));
}

Value gelu_of_input(Context& c) {
  const bool exact = c.choice_attr("approximate", {"none", "tanh"}) == "none";
  return (exact ? ops::gelu : ops::gelu_tanh)(c.builder(), c.input(0));
}

void gelu(Context& c) { c.output(gelu_of_input(c)); }

void mish(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  c.output(b.mul(x, b.unary(Fn::Tanh, ops::softplus(b, x))));
}

void shrink(Context& c) {
  Builder& b = c.builder();
  const Value given = c.input(0);
  const Value x = is_float(given.dtype()) ? given : b.cast(given, DType::F64);
  const double bias = c.float_attr("bias", 0);
  const double threshold = c.float_attr("lambd", 0.5F);
  const Value above = b.select(b.gt(x, threshold), b.sub(x, bias), 0.0);
  c.output(b.cast(b.select(b.lt(x, -threshold), b.add(x, bias), above), given.dtype()));
}

Value softmax_along(Builder& b, Value x, int axis) { return b.softmax(x, axis); }

Value hardmax_along(Builder& b, Value x, int axis) {
  return b.cast(b.eq(b.iota(x.dim(axis), axis, x.rank()), b.arg_reduce(x, axis, true)), x.dtype());
}

// Before opset 13 these work over all axes from `axis` on, as if they were one.
template <Value (*Along)(Builder&, Value, int)>
void softmax_family(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0);
  if (c.opset() >= 13) {
    c.output(Along(b, x, c.axis_attr("axis", -1, x.rank())));
    return;
  }
  const int axis = c.axis_attr("axis", 1, x.rank());
  c.output(b.reshape(Along(b, ops::flatten_from(b, x, axis), axis), x.shape()));
}

// The first input is the gate.
void gated(Context& c, Value gate) {
  c.output(c.builder().reshape(c.builder().mul(gate, c.input(1, gate.rank())), gate.shape()));
}

void swi_glu(Context& c) { gated(c, ops::swish(c.builder(), c.input(0), c.float_attr("alpha", 1))); }
void ge_glu(Context& c) { gated(c, gelu_of_input(c)); }

void affine(Context& c) {
  Builder& b = c.builder();
  c.output(b.add(b.mul(c.input(0), c.float_attr("alpha", 1)), c.float_attr("beta", 0)));
}

void scale(Context& c) { c.output(c.builder().mul(c.input(0), c.float_attr("scale", 1))); }

void scaled_tanh(Context& c) {
  Builder& b = c.builder();
  c.output(b.mul(b.unary(Fn::Tanh, b.mul(c.input(0), c.float_attr("beta"))), c.float_attr("alpha")));
}

void parametric_softplus(Context& c) {
  Builder& b = c.builder();
  c.output(b.mul(ops::softplus(b, b.mul(c.input(0), c.float_attr("beta"))), c.float_attr("alpha")));
}

void image_scaler(Context& c) {
  Builder& b = c.builder();
  const Value x = c.input(0, 4);
  const std::vector<float> bias = c.floats_attr("bias", {0});
  const Value biases = b.constant(Tensor::from_bytes(DType::F32, {std::ssize(bias), 1, 1}, bias.data()));
  c.output(b.add(b.mul(x, c.float_attr("scale", 1)), b.cast(biases, x.dtype())));
}

}  // namespace

std::vector<Operator> activation_operators() {
  return {
      Operator("Affine", affine).until(9),
      Operator("Celu", celu).since(12),
      Operator("Elu", elu),
      Operator("GeGLU", ge_glu).since(29),
      Operator("Gelu", gelu).since(20),
      Operator("HardSigmoid", hard_sigmoid),
      Operator("HardSwish", hard_swish).since(14),
      Operator("Hardmax", softmax_family<hardmax_along>),
      Operator("ImageScaler", image_scaler).until(9),
      Operator("LeakyRelu", leaky_relu),
      Operator("LogSoftmax", softmax_family<ops::log_softmax>),
      Operator("Mish", mish).since(18),
      Operator("PRelu", prelu),
      Operator("ParametricSoftplus", parametric_softplus).until(9),
      Operator("Relu", relu),
      Operator("Scale", scale).until(9),
      Operator("ScaledTanh", scaled_tanh).until(9),
      Operator("Selu", selu),
      Operator("Shrink", shrink).since(9),
      Operator("Sigmoid", sigmoid),
      Operator("Softmax", softmax_family<softmax_along>),
      Operator("Softplus", softplus),
      Operator("Softsign", softsign),
      Operator("SwiGLU", swi_glu).since(28),
      Operator("Swish", swish).since(24),
      Operator("Tanh", tanh),
      Operator("ThresholdedRelu", thresholded_relu),
  };
}

}  // namespace mlpk::import
