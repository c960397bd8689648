#include "packager/kernels/quantized.h"

namespace mlpk::kernels {

std::vector<int32_t> offset_biases(const ir::QuantizedFilter& filter, int32_t offset, int64_t count) {
  std::vector<int64_t> totals(filter.bias.size());
  const auto* weight = filter.weights.data<int8_t>();
  for (const int8_t* end = weight + filter.weights.size(); weight != end;) {
    for (int64_t& total : totals) total += *weight++;
  }
  std::vector<int32_t> biases(count);
  const int64_t depth = filter.weights.size() / std::ssize(totals);
  for (int64_t i = 0; i < std::ssize(totals); ++i)
    biases[i] = static_cast<int32_t>(filter.bias[i] -
                                     (filter.zero + offset) * (totals[i] - depth * filter.weight_zero(i)));
  return biases;
}

Tensor words_tensor(const std::vector<int32_t>& words) {
  return Tensor::from_bytes(DType::I32, {std::ssize(words)}, words.data());
}

Dim quantized_work(const ir::Node& conv) {
  const int64_t weights = conv.as<ir::QuantizedConv>()->filter->weights.size();
  return ir::product(std::span(conv.types[0].shape).first(3)) * weights * 2;
}

}  // namespace mlpk::kernels
