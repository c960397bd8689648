#include "packager/kernels/select.h"

#include <array>

#include "formats/error.h"
#include "packager/kernels/generators.h"

namespace mlpk::kernels {
namespace {

struct Generator {
  std::string_view name;
  bool (*applies)(const Kernel&);
  void (*write)(Kernel&);
};

template <class Op>
bool is(const Kernel& kernel) {
  return kernel.anchor().as<Op>() != nullptr;
}

// The first that applies is used.
constexpr auto kGenerators = std::to_array<Generator>({
    {"map", [](const Kernel& kernel) { return kernel.call().anchor == nullptr; }, elementwise},
    {"attention", [](const Kernel& kernel) { return kernel.call().softmax != nullptr; }, attention},
    {"matmul", is<ir::MatMul>, matmul},
    {"depthwise", is_depthwise, channelwise},
    {"winograd", suits_winograd, winograd},
    {"conv", is<ir::Conv>, convolution},
    {"qconv", is<ir::QuantizedConv>, quantized_conv},
    {"qadd", is<ir::QuantizedAdd>, quantized_add},
    {"pool", is<ir::Pool>, channelwise},
    {"reduce", is<ir::Reduce>, reduce},
    {"softmax", is<ir::Softmax>, softmax},
    {"normalize", is<ir::Normalize>, normalize},
    {"arg_reduce", is<ir::ArgReduce>, arg_reduce},
    {"scan", is<ir::Scan>, scan},
    {"scatter", is<ir::Scatter>, scatter},
    {"compact", is<ir::Compact>, compact},
    {"sort", is<ir::Sort>, sort},
    {"suppress", is<ir::Suppress>, suppress},
    {"trees", is<ir::TreeEnsemble>, tree_ensemble},
});

}  // namespace

std::string_view generate(Kernel& kernel) {
  for (const Generator& generator : kGenerators) {
    if (!generator.applies(kernel)) continue;
    generator.write(kernel);
    return generator.name;
  }
  bug("no kernel computes {}", name(kernel.anchor().op));
}

}  // namespace mlpk::kernels
