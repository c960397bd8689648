#include "packager/kernels/generators.h"

#include "packager/kernels/quantized.h"

namespace mlpk::kernels {
namespace {

Cost shared_cost(Kernel& kernel) {
  return kernel.is_small() ? only_for<ir::QuantizedConv>(kernel) : std::nullopt;
}

}  // namespace

std::span<const Generator> generators() {
  static const std::vector<Generator> table = {
      kMap,
      kAttention,
      kDot,
      kMatVec,
      kMatMul,
      kBlockMatMul,
      kDepthwise,
      kWinograd2,
      kWinograd4,
      kWinogradLine,
      kConvLines,
      kConvPixels,
      kPool,
      kQuantizedConv,
      kQuantizedDepthwise,
      {"qconv_shared", "qconv", shared_cost, shared_quantized_conv},
      {"qadd", "qadd", only_for<ir::QuantizedAdd>, quantized_add},
      {"reduce", "reduce", only_for<ir::Reduce>, reduce},
      {"softmax", "softmax", only_for<ir::Softmax>, softmax},
      {"normalize", "normalize", only_for<ir::Normalize>, normalize},
      {"fourier", "fourier", only_for<ir::Fourier>, fourier},
      {"arg_reduce", "arg_reduce", only_for<ir::ArgReduce>, arg_reduce},
      {"scan", "scan", only_for<ir::Scan>, scan},
      {"scatter", "scatter", only_for<ir::Scatter>, scatter},
      {"compact", "compact", only_for<ir::Compact>, compact},
      {"sort", "sort", only_for<ir::Sort>, sort},
      {"suppress", "suppress", only_for<ir::Suppress>, suppress},
      {"trees", "trees", only_for<ir::TreeEnsemble>, tree_ensemble},
  };
  return table;
}

}  // namespace mlpk::kernels
