// The quantised layers, one element at a time, as ir/quantized.h defines them.
#include "packager/ir/quantized.h"

#include <algorithm>
#include <cmath>

#include "packager/eval/elements.h"
#include "packager/eval/primitives.h"

namespace mlpk::eval {
namespace {

int64_t wrapped(int64_t x) { return static_cast<int32_t>(x); }

int64_t rescale(int64_t x, ir::Multiplier multiplier) {
  x = wrapped(x << std::clamp(multiplier.shift, 0, 32));
  const int64_t high = (x * multiplier.mantissa + (int64_t{1} << 30)) >> 31;
  if (multiplier.shift >= 0) return high;
  const int64_t magnitude = (std::abs(high) + (int64_t{1} << (-multiplier.shift - 1))) >> -multiplier.shift;
  return high < 0 ? -magnitude : magnitude;
}

int64_t stored(double steps, const ir::Requantization& output) {
  return static_cast<int64_t>(
      std::clamp<double>(std::nearbyint(steps) + output.zero, output.low, output.high));
}

int64_t requantize(int64_t sum, const ir::Requantization& output, int64_t channel) {
  if (output.rounding == ir::Rounding::NearestEven)
    return stored(static_cast<float>(sum) * output.scale(channel), output);
  return std::clamp<int64_t>(wrapped(rescale(sum, output.multiplier(channel)) + output.zero), output.low,
                             output.high);
}

}  // namespace

Tensor compute(const ir::QuantizedConv& op, const Call& call) {
  const ir::QuantizedFilter& filter = *op.filter;
  std::vector<int64_t> centred = read_all<int64_t>(call.inputs[0]);
  for (int64_t& x : centred) x -= filter.zero;
  const std::array operands = {tensor_of(DType::I16, call.inputs[0].shape(), centred), filter.weights};
  const int64_t filters = call.shape.back();
  std::vector<int64_t> values =
      read_all<int64_t>(compute(ir::Conv{filter.window, filter.depthwise ? filters : 1},
                                {operands, call.symbols, DType::I32, call.shape}));
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = wrapped(values[i] + filter.bias[i % filters]);
    if (filter.output) values[i] = requantize(values[i], *filter.output, i % filters);
  }
  return tensor_of(call.dtype, call.shape, values);
}

Tensor compute(const ir::QuantizedAdd& op, const Call& call) {
  const auto& [terms, headroom, output] = *op.sum;
  std::vector<int64_t> values = read_all<int64_t>(call.inputs[0]);
  const std::vector<int64_t> others = read_all<int64_t>(call.inputs[1]);
  for (size_t i = 0; i < values.size(); ++i) {
    const int64_t a = values[i] - terms[0].zero;
    const int64_t b = others[i] - terms[1].zero;
    if (output.rounding == ir::Rounding::NearestEven) {
      const float left = static_cast<float>(a) * terms[0].scale;
      const float right = static_cast<float>(b) * terms[1].scale;
      values[i] = stored((left + right) / output.scale(0), output);
    } else {
      const int64_t sum =
          rescale(a << headroom, terms[0].multiplier) + rescale(b << headroom, terms[1].multiplier);
      values[i] = requantize(sum, output, 0);
    }
  }
  return tensor_of(call.dtype, call.shape, values);
}

}  // namespace mlpk::eval
