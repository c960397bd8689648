// Activations, the softmax family, and the retired scaling operators that old files hold.
#include <cmath>

#include "formats/base/suggest.h"
#include "formats/base/unsupported.h"
#include "packager/import/onnx/context.h"
#include "packager/import/onnx/named_activation.h"
#include "packager/ops/math.h"
#include "packager/ops/movement.h"

namespace mlpk::import {
namespace {

double next(std::deque<float>& values, double fallback) {
  if (values.empty()) return fallback;
  const double value = values.front();
  values.pop_front();
  return value;
}

// One that named_activation() knows. The first `Count` of alpha and beta are its attributes.
template <int Count>
void named(Context& c) {
  ActivationParameters given;
  if (Count > 0 && c.has_attr("alpha")) given.alphas = {c.float_attr("alpha")};
  if (Count > 1 && c.has_attr("beta")) given.betas = {c.float_attr("beta")};
  c.output(named_activation(c.builder(), c.op_type(), given)(c.input(0)));
}

void swish(Context& c) { c.output(ops::swish(c.builder(), c.input(0), c.float_attr("alpha", 1))); }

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
  const int axis = c.axis_attr("axis", c.opset() < 13 ? 1 : -1, x.rank());
  const Value rows = c.opset() < 13 ? ops::flatten_from(b, x, axis) : x;
  c.output(b.reshape(Along(b, rows, axis), x.shape()));
}

// The first input is the gate.
void gated(Context& c, Value gate) {
  c.output(c.builder().reshape(c.builder().mul(gate, c.input(1, gate.rank())), gate.shape()));
}

void swi_glu(Context& c) { gated(c, ops::swish(c.builder(), c.input(0), c.float_attr("alpha", 1))); }
void ge_glu(Context& c) { gated(c, gelu_of_input(c)); }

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

std::function<Value(Value)> named_activation(ir::Builder& b, std::string_view name,
                                             ActivationParameters& parameters) {
  const std::string key = lower_case(name);
  const auto alpha = [&](double fallback) { return next(parameters.alphas, fallback); };
  const auto beta = [&](double fallback) { return next(parameters.betas, fallback); };

  if (key == "relu") return [&b](Value x) { return ops::relu(b, x); };
  if (key == "tanh") return [&b](Value x) { return b.unary(Fn::Tanh, x); };
  if (key == "sigmoid") return [&b](Value x) { return b.unary(Fn::Sigmoid, x); };
  if (key == "softsign") return [&b](Value x) { return b.div(x, b.add(b.unary(Fn::Abs, x), 1.0)); };
  if (key == "softplus") return [&b](Value x) { return ops::softplus(b, x); };
  if (key == "hardswish") return [&b](Value x) { return ops::hard_swish(b, x); };
  if (key == "elu") return [&b, scale = alpha(1)](Value x) { return ops::elu(b, x, scale); };
  if (key == "leakyrelu") return [&b, slope = alpha(0.01F)](Value x) { return ops::leaky_relu(b, x, slope); };
  if (key == "thresholdedrelu") {
    return [&b, threshold = alpha(1)](Value x) { return b.select(b.gt(x, threshold), x, 0.0); };
  }
  if (key == "affine") {
    return [&b, slope = alpha(1), offset = beta(0)](Value x) { return b.add(b.mul(x, slope), offset); };
  }
  if (key == "hardsigmoid") {
    return [&b, slope = alpha(0.2F), offset = beta(0.5)](Value x) {
      return ops::hard_sigmoid(b, x, slope, offset);
    };
  }
  if (key == "scaledtanh") {
    return [&b, outer = alpha(1), inner = beta(1)](Value x) {
      return b.mul(b.unary(Fn::Tanh, b.mul(x, inner)), outer);
    };
  }
  if (key == "clip") {
    return [&b, low = alpha(-HUGE_VAL), high = beta(HUGE_VAL)](Value x) { return b.clamp(x, low, high); };
  }
  fail_unsupported("the activation {} is not supported", quote(name));
}

std::vector<Operator> activation_operators() {
  return {
      Operator("Affine", named<2>).until(9),
      Operator("Celu", celu).since(12),
      Operator("Elu", named<1>),
      Operator("GeGLU", ge_glu).since(29),
      Operator("Gelu", gelu).since(20),
      Operator("HardSigmoid", named<2>),
      Operator("HardSwish", named<0>).since(14),
      Operator("Hardmax", softmax_family<hardmax_along>),
      Operator("ImageScaler", image_scaler).until(9),
      Operator("LeakyRelu", named<1>),
      Operator("LogSoftmax", softmax_family<ops::log_softmax>),
      Operator("Mish", mish).since(18),
      Operator("PRelu", prelu),
      Operator("ParametricSoftplus", parametric_softplus).until(9),
      Operator("Relu", named<0>),
      Operator("Scale", scale).until(9),
      Operator("ScaledTanh", scaled_tanh).until(9),
      Operator("Selu", selu),
      Operator("Shrink", shrink).since(9),
      Operator("Sigmoid", named<0>),
      Operator("Softmax", softmax_family<softmax_along>),
      Operator("Softplus", named<0>),
      Operator("Softsign", named<0>),
      Operator("SwiGLU", swi_glu).since(28),
      Operator("Swish", swish).since(24),
      Operator("Tanh", named<0>),
      Operator("ThresholdedRelu", named<1>),
  };
}

}  // namespace mlpk::import
