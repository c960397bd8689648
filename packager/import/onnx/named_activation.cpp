#include "packager/import/onnx/named_activation.h"

#include <algorithm>
#include <cctype>
#include <limits>
#include <string>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/base/unsupported.h"
#include "packager/import/translation.h"
#include "packager/ops/math.h"

namespace mlpk::import {

namespace {

double next(std::deque<float>& values, double fallback) {
  if (values.empty()) return fallback;
  const double value = values.front();
  values.pop_front();
  return value;
}

}  // namespace

std::function<Value(Value)> named_activation(ir::Builder& b, std::string_view name,
                                             ActivationParameters& parameters) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  std::string key(name);
  std::ranges::transform(key, key.begin(), [](unsigned char letter) { return std::tolower(letter); });
  const auto alpha = [&](double fallback) { return next(parameters.alphas, fallback); };
  const auto beta = [&](double fallback) { return next(parameters.betas, fallback); };

  if (key == "relu") return [&b](Value x) { return ops::relu(b, x); };
  if (key == "tanh") return [&b](Value x) { return b.unary(Fn::Tanh, x); };
  if (key == "sigmoid") return [&b](Value x) { return b.unary(Fn::Sigmoid, x); };
  if (key == "softsign") return [&b](Value x) { return ops::softsign(b, x); };
  if (key == "softplus") return [&b](Value x) { return ops::softplus(b, x); };
  if (key == "hardswish") return [&b](Value x) { return ops::hard_swish(b, x); };
  if (key == "elu") return [&b, scale = alpha(1)](Value x) { return ops::elu(b, x, scale); };
  if (key == "leakyrelu") return [&b, slope = alpha(0.01)](Value x) { return ops::leaky_relu(b, x, slope); };
  if (key == "thresholdedrelu") {
    return [&b, threshold = alpha(1)](Value x) { return ops::thresholded_relu(b, x, threshold); };
  }
  if (key == "affine") {
    return [&b, slope = alpha(1), offset = beta(0)](Value x) { return b.add(b.mul(x, slope), offset); };
  }
  if (key == "hardsigmoid") {
    return [&b, slope = alpha(0.2), offset = beta(0.5)](Value x) {
      return ops::hard_sigmoid(b, x, slope, offset);
    };
  }
  if (key == "scaledtanh") {
    return [&b, outer = alpha(1), inner = beta(1)](Value x) {
      return b.mul(b.unary(Fn::Tanh, b.mul(x, inner)), outer);
    };
  }
  if (key == "clip") {
    return [&b, low = alpha(-kInfinity), high = beta(kInfinity)](Value x) { return b.clamp(x, low, high); };
  }
  fail_unsupported("the activation {} is not supported", quote(name));
}

}  // namespace mlpk::import
