#include "packager/ops/quantized_layers.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include "packager/ops/movement.h"

namespace mlpk::ops {
namespace {

using ir::QuantizedFilter;

// The kernels for microcontrollers count in 32 bits.
constexpr int64_t kLargest = int64_t{1} << 28;

bool holds(DType dtype, int64_t value) {
  return dtype == DType::I8 ? std::in_range<int8_t>(value) : std::in_range<uint8_t>(value);
}

bool is_usable(ir::Multiplier multiplier, int longest_left_shift) {
  return multiplier.mantissa >= 0 && multiplier.shift >= -31 && multiplier.shift <= longest_left_shift;
}

bool is_usable(const ir::Requantization& output, int64_t channels) {
  const auto count = static_cast<int64_t>(output.multipliers.size() + output.scales.size());
  return is_bytes(output.dtype) && (count == 1 || count == channels) && holds(output.dtype, output.zero) &&
         holds(output.dtype, output.low) && holds(output.dtype, output.high) && output.low <= output.high &&
         std::ranges::all_of(output.multipliers, [](ir::Multiplier m) { return is_usable(m, 30); }) &&
         std::ranges::all_of(output.scales, [](float scale) { return std::isnormal(scale); });
}

// Gives the filter signed weights. It keeps zero points only if the weights do not fit without them.
bool make_signed(QuantizedFilter& filter) {
  const Tensor given = filter.weights;
  if (byte_size(given.dtype()) > 1 ||
      std::ranges::any_of(filter.weight_zeros, [](int32_t zero) { return std::abs(zero) > 255; }))
    return false;
  if (std::ranges::count(filter.weight_zeros, 0) == std::ssize(filter.weight_zeros))
    filter.weight_zeros.clear();
  const DType dtype = info(given.dtype()).bits <= 4 ? DType::I4 : DType::I8;
  if (given.dtype() == dtype && filter.weight_zeros.empty()) return true;
  const int64_t filters = given.shape().back();
  const auto stored = [&, sign = is_signed(given.dtype())](int64_t i) {
    return sign ? int32_t{given.data<int8_t>()[i]} : int32_t{given.data<uint8_t>()[i]};
  };
  const int64_t lowest = min_value(dtype);
  bool fits = true;
  for (int64_t i = 0; i < given.size() && fits; ++i) {
    const int32_t centred = stored(i) - filter.weight_zero(i % filters);
    fits = centred >= lowest && centred < -lowest;
  }
  const auto middle = static_cast<int32_t>(is_signed(given.dtype()) ? 0 : -lowest);
  filter.weights = Tensor::zeros(dtype, given.shape());
  for (int64_t i = 0; i < given.size(); ++i)
    filter.weights.mutable_data<int8_t>()[i] =
        static_cast<int8_t>(stored(i) - (fits ? filter.weight_zero(i % filters) : middle));
  filter.weight_zeros.resize(fits ? 0 : filters);
  for (int32_t& zero : filter.weight_zeros) zero -= middle;
  return true;
}

bool suits_window(Value x, const QuantizedFilter& filter, const ir::Shape& spatial_result) {
  const auto within = [](const ir::Dim& size, int64_t least) {
    return size.upper() >= least && size.upper() < kLargest;
  };
  // A kernel stages the whole padded extent, which must not dwarf the input and the result.
  constexpr int64_t kMostPadding = 1024;
  for (int axis = 0; axis < 2; ++axis) {
    const ir::Dim& input = x.dim(axis + 1);
    const int64_t stride = filter.window.strides[axis];
    const int64_t dilation = filter.window.dilations[axis];
    if (!within(input, 1) || !within(spatial_result[axis], 1) ||
        !within(filter.window.before[axis], -kLargest) || !within(stride, 1) || !within(dilation, 1))
      return false;
    const int64_t span =
        (spatial_result[axis].upper() - 1) * stride + (filter.weights.shape()[axis] - 1) * dilation;
    if (std::max(span, stride) > input.upper() + kMostPadding) return false;
  }
  return within(ir::product(std::span(x.shape()).subspan(1)), 1) && within(filter.weights.size(), 1);
}

}  // namespace

Value quantized_conv(Builder& b, Value x, QuantizedFilter filter, int64_t groups, ir::Shape spatial_result) {
  if (!is_bytes(x.dtype()) || filter.weights.rank() != x.rank()) return {};
  Extents taps = filter.weights.shape();
  if (x.rank() == 3) {
    taps.insert(taps.begin(), 1);
    filter.weights = filter.weights.reshaped(taps);
    filter.window = {
        {1, filter.window.strides[0]}, {1, filter.window.dilations[0]}, {0, filter.window.before[0]}};
    const Value row = quantized_conv(b, b.unsqueeze(x, 1), std::move(filter), groups, {1, spatial_result[0]});
    return row ? b.squeeze(row, 1) : row;
  }
  if (x.rank() != 4 || groups < 1 || x.dim(3) != taps[2] * groups || taps[3] % groups != 0 ||
      !suits_window(x, filter, spatial_result) || !holds(x.dtype(), filter.zero))
    return {};
  if (filter.bias.empty()) filter.bias.resize(taps[3]);
  if (std::ssize(filter.bias) != taps[3] || (filter.output && !is_usable(*filter.output, taps[3])) ||
      !make_signed(filter))
    return {};
  filter.groups = groups;
  // Several filters for each channel are a depthwise convolution of the channels repeated.
  if (groups > 1 && taps[2] == 1 && taps[3] > groups) {
    x = repeat_elements(b, x, 3, taps[3] / groups);
    filter.groups = taps[3];
  }
  const ir::Type type{filter.output ? filter.output->dtype : DType::I32,
                      {x.dim(0), spatial_result[0], spatial_result[1], taps[3]}};
  return b.one(ir::QuantizedConv{std::make_shared<const QuantizedFilter>(std::move(filter))}, {x}, type);
}

Value quantized_dense(Builder& b, Value x, QuantizedFilter filter) {
  if (x.rank() == 0 || filter.weights.rank() != 2) return {};
  const Extents matrix = filter.weights.shape();
  ir::Shape shape(x.shape().begin(), x.shape().end() - 1);
  filter.weights = filter.weights.reshaped({1, 1, matrix[0], matrix[1]});
  filter.window = {{1, 1}, {1, 1}, {0, 0}};
  const Value pixels = b.reshape(x, {ir::product(shape), 1, 1, x.dim(-1)});
  const Value result = quantized_conv(b, pixels, std::move(filter), 1, {1, 1});
  shape.emplace_back(matrix[1]);
  return result ? b.reshape(result, shape) : result;
}

Value quantized_add(Builder& b, Value left, Value right, const ir::QuantizedSum& sum) {
  constexpr int kMostHeadroom = 21;  // the sum of two differences of bytes then fits
  const auto suits = [&](const ir::QuantizedSum::Term& term) {
    return holds(left.dtype(), term.zero) && is_usable(term.multiplier, 0) && std::fabs(term.scale) < 1e30F;
  };
  if (left.type() != right.type() || left.dtype() != sum.output.dtype || !is_usable(sum.output, 1) ||
      sum.headroom < 0 || sum.headroom > kMostHeadroom || !std::ranges::all_of(sum.terms, suits))
    return {};
  return b.one(ir::QuantizedAdd{std::make_shared<const ir::QuantizedSum>(sum)}, {left, right}, left.type());
}

}  // namespace mlpk::ops
