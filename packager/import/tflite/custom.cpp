#include "packager/import/tflite/custom.h"

#include <algorithm>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "packager/import/custom.h"

namespace mlpk::import::lite {
namespace {

constexpr const char* kRawOptions = "options";

NamedNumbers attributes_of(const tflite::Operator& node, std::span<const ir::Port> spare_inputs) {
  if (!node.options.is_empty()) fail("it has built-in options, which no function can take");
  const Bytes& bytes = node.custom_options;
  if (contains(spare_inputs, kRawOptions, &ir::Port::name))
    return {{kRawOptions, Tensor::from_bytes(DType::U8, {static_cast<int64_t>(bytes.size())}, bytes.data())}};
  NamedNumbers attributes;
  if (bytes.size() == 0) return attributes;
  try {
    std::vector<std::string> others;
    for (const auto& [name, number] : tflite::read_option_map(bytes, &others))
      attributes[name] = Tensor::from_bytes(DType::F64, {}, &number);
    if (!others.empty()) fail("its option {} is not a number", quote(others[0]));
  } catch (const Error& error) {
    fail("{}\n  add the input options: u8[n] to the function's signature, to get their bytes", error.what());
  }
  return attributes;
}

void offer_quantization(const tflite::Subgraph& graph, const std::vector<int>& tensors,
                        const std::vector<ir::Port>& ports, NamedNumbers& offered) {
  for (size_t i = 0; i < std::min(tensors.size(), ports.size()); ++i) {
    const tflite::Quantization& quantization = graph.tensors[tensors[i]].quantization;
    if (quantization.scales.size() != 1) continue;
    offered[ports[i].name + "_scale"] = Tensor::from_bytes(DType::F32, {}, quantization.scales.data());
    offered[ports[i].name + "_zero_point"] =
        Tensor::from_bytes(DType::I64, {}, quantization.zero_points.data());
  }
}

}  // namespace

std::vector<Datum> import_custom(ir::Builder& b, const ir::FunctionPtr& function,
                                 const tflite::Subgraph& graph, const tflite::Operator& node,
                                 const std::vector<Datum>& inputs) {
  const ir::Signature& signature = function->signature();
  ir::Values operands;
  for (const Datum& input : inputs) {
    if (!input.value)
      fail("its input {} is left out or is a resource, but a function takes only tensors", operands.size());
    operands.push_back(input.value);
  }
  if (node.outputs.size() != signature.outputs.size())
    fail("it has {} outputs, unlike {}", node.outputs.size(), signature_text(*function));

  NamedNumbers offered;
  offer_quantization(graph, node.inputs, signature.inputs, offered);
  offer_quantization(graph, node.outputs, signature.outputs, offered);
  const auto spare = std::span(signature.inputs).subspan(std::min(operands.size(), signature.inputs.size()));

  std::vector<Datum> outputs;
  for (const ir::Value value : call_custom(b, function, operands, attributes_of(node, spare), offered)) {
    const tflite::TensorInfo& tensor = graph.tensors[node.outputs[outputs.size()]];
    if (tflite::element_dtype(tensor.type) != value.dtype()) {
      fail("its output {} is {}, unlike that of {}", quote(tensor.name),
           tflite::element_type_name(tensor.type), signature_text(*function));
    }
    outputs.push_back({value});
  }
  return outputs;
}

}  // namespace mlpk::import::lite
