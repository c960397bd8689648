#include "packager/ir/quantized.h"

#include "packager/ir/graph.h"

namespace mlpk::ir {

Tensor QuantizedFilter::centred_weights() const {
  if (weight_zeros.empty()) return weights;
  Tensor centred = Tensor::zeros(DType::I16, weights.shape());
  for (int64_t i = 0; i < weights.size(); ++i)
    centred.mutable_data<int16_t>()[i] =
        static_cast<int16_t>(weights.data<int8_t>()[i] - weight_zero(i % std::ssize(bias)));
  return centred;
}

FilterGeometry filter_geometry(const Node& node) {
  const QuantizedFilter& filter = *node.as<QuantizedConv>()->filter;
  const Shape& input = node.inputs[0].shape();
  const Shape& output = node.types[0].shape;
  const auto axis = [&](int i) {
    return FilterGeometry::Axis{input[i + 1],
                                output[i + 1],
                                filter.weights.shape()[i],
                                filter.window.strides[i],
                                filter.window.dilations[i],
                                filter.window.before[i]};
  };
  return {axis(0), axis(1), input[3].upper(), output[3].upper()};
}

}  // namespace mlpk::ir
