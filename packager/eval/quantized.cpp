// Quantisation and the quantised layers, one element at a time, as ir/quantized.h defines them.
#include "packager/ir/quantized.h"

#include <algorithm>
#include <cmath>

#include "formats/base/checked.h"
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

// The scales or zero points of the row that has `index` on all axes but the last, one for each block.
void read_parameters(const Tensor& parameter, const Extents& index, const ir::Ints& blocks,
                     std::vector<double>& row) {
  const View view = dense_view(parameter.shape());
  Run run{0, index.empty() ? 0 : view.strides.back()};
  for (size_t axis = 0; axis + 1 < index.size(); ++axis)
    run.offset += index[axis] / blocks[axis] * view.strides[axis];
  read(parameter, run, std::ssize(row), row.data());
}

}  // namespace

Tensor compute(const ir::Quantize& op, const Call& call) {
  std::vector<double> values = read_all<double>(call.inputs[0]);
  for (double& x : values) x = std::nearbyint(static_cast<float>(x) / op.affine.scale) + op.affine.zero;
  return tensor_of(call.dtype, call.shape, values);
}

Tensor compute(const ir::Dequantize& op, const Call& call) {
  Tensor result = call.zeros();
  const int64_t length = call.shape.empty() ? 1 : call.shape.back();
  const int64_t block = call.shape.empty() ? 1 : op.blocks.back();
  std::vector<double> stored(length);
  std::vector<double> scales(ceil_div(length, block));
  std::vector<double> zeros(scales.size());
  Extents index(call.shape.size());
  for (int64_t start = 0; start < result.size(); start += length) {
    read(call.inputs[0], {start}, length, stored.data());
    read_parameters(call.inputs[1], index, op.blocks, scales);
    if (call.inputs.size() > 2) read_parameters(call.inputs[2], index, op.blocks, zeros);
    float* row = result.mutable_data<float>() + start;
    for (int64_t j = 0; j < std::ssize(scales); ++j) {
      for (int64_t i = j * block; i < std::min((j + 1) * block, length); ++i)
        row[i] =
            (static_cast<float>(stored[i]) - static_cast<float>(zeros[j])) * static_cast<float>(scales[j]);
    }
    for (int axis = result.rank() - 2; axis >= 0 && ++index[axis] == call.shape[axis]; --axis)
      index[axis] = 0;
  }
  return result;
}

Tensor compute(const ir::Lookup& /*op*/, const Call& call) {
  Tensor result = call.zeros();
  for (int64_t i = 0; i < result.size(); ++i)
    result.mutable_data<uint8_t>()[i] = call.inputs[1].data<uint8_t>()[call.inputs[0].data<uint8_t>()[i]];
  return result;
}

Tensor compute(const ir::QuantizedConv& op, const Call& call) {
  const ir::QuantizedFilter& filter = *op.filter;
  std::vector<int64_t> centred = read_all<int64_t>(call.inputs[0]);
  for (int64_t& x : centred) x -= filter.zero;
  const std::array operands = {tensor_of(DType::I16, call.inputs[0].shape(), centred),
                               filter.centred_weights()};
  const int64_t filters = call.shape.back();
  std::vector<int64_t> values = read_all<int64_t>(
      compute(ir::Conv{filter.window, filter.groups}, {operands, call.symbols, DType::I32, call.shape}));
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
