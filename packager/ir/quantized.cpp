#include "packager/ir/quantized.h"

#include "packager/ir/graph.h"

namespace mlpk::ir {

FilterGeometry filter_geometry(const Node& node) {
  const QuantizedFilter& filter = *node.as<QuantizedConv>()->filter;
  const Shape& input = node.inputs[0].shape();
  const Shape& output = node.types[0].shape;
  const auto axis = [&](int i) {
    return FilterGeometry::Axis{input[i + 1].upper(),       output[i + 1].upper(),
                                filter.weights.shape()[i],  filter.window.strides[i],
                                filter.window.dilations[i], filter.window.before[i].upper()};
  };
  return {axis(0), axis(1), input[3].upper(), output[3].upper()};
}

}  // namespace mlpk::ir
