#include "packager/import/tflite/translate.h"

#include <algorithm>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "packager/import/tflite/variables.h"

namespace mlpk::import::lite {
namespace {

std::optional<ir::Affine> port_quantization(const tflite::TensorInfo& tensor) {
  const tflite::Quantization& quantization = tensor.quantization;
  if (quantization.scales.size() != 1) return std::nullopt;
  return ir::Affine{quantization.scales[0], static_cast<int32_t>(quantization.zero_points[0])};
}

std::string not_numbers(std::string_view role, const std::string& name, const tflite::TensorInfo& tensor) {
  return fmt::format("{} {} is {}, but a function has only tensors of real numbers", role, quote(name),
                     tflite::element_type_name(tensor.type));
}

std::vector<Datum> define_inputs(Translation& translation, const tflite::Signature& signature) {
  const tflite::Subgraph& graph = translation.model.subgraphs[signature.subgraph];
  const std::map<std::string, Value> bound =
      bind_inputs(translation, declared_inputs(translation.model, signature));
  std::map<int, Datum> by_tensor;
  for (const auto& [name, index] : signature.inputs) {
    const tflite::TensorInfo& tensor = graph.tensors[index];
    if (!tflite::element_dtype(tensor.type))
      translation.problems.push_back({not_numbers("input", name, tensor)});
    if (by_tensor.contains(index)) fail("the input {} is another input's tensor too", quote(name));
    if (bound.contains(name)) by_tensor[index].value = bound.at(name);
    for (ir::Port& port : translation.builder.graph().signature.inputs) {
      if (port.name == name) port.quantization = port_quantization(tensor);
    }
  }
  return mapped<Datum>(graph.inputs, [&](const int index) { return by_tensor[index]; });
}

void define_outputs(Translation& translation, const tflite::Signature& signature,
                    const std::vector<Datum>& results) {
  const tflite::Subgraph& graph = translation.model.subgraphs[signature.subgraph];
  std::vector<ir::Port>& ports = translation.builder.graph().signature.outputs;
  for (const auto& [name, index] : signature.outputs) {
    const tflite::TensorInfo& tensor = graph.tensors[index];
    const ir::Value value = results[std::ranges::find(graph.outputs, index) - graph.outputs.begin()].value;
    if (!value || !tflite::element_dtype(tensor.type)) throw Error(not_numbers("output", name, tensor));
    if (contains(ports, name, &ir::Port::name)) fail("two outputs have the name {}", quote(name));
    translation.builder.output(name, value);
    ports.back().quantization = port_quantization(tensor);
  }
}

// Each function of a package has state of its own.
void refuse_shared_variables(const Translation& translation, const tflite::Signature& signature,
                             const Survey& found) {
  for (const tflite::Signature& other : translation.model.signatures) {
    if (&other == &signature || found.variables.empty()) continue;
    for (const auto& [name, use] : survey(translation, other.subgraph).variables) {
      if (!use.assigned || !found.variables.contains(name)) continue;
      fail(
          "the signatures {} and {} share {}, but functions cannot share state\n  export them as one "
          "signature, or make the variable an input and an output",
          quote(signature.key), quote(other.key), quote(name));
    }
  }
}

void import_function(Translation& translation, const tflite::Signature& signature) {
  const Survey found = survey(translation, signature.subgraph);
  translation.problems = found.unsupported;
  const std::vector<Datum> arguments = define_inputs(translation, signature);
  refuse_shared_variables(translation, signature, found);
  if (signature.outputs.empty()) fail("it has no outputs");
  open_variables(translation, found);
  define_outputs(translation, signature, import_subgraph(translation, signature.subgraph, arguments));
  close_variables(translation, found);
}

}  // namespace

std::vector<DeclaredInput> declared_inputs(const tflite::Model& model, const tflite::Signature& signature) {
  std::vector<DeclaredInput> inputs;
  for (const auto& [name, index] : signature.inputs) {
    const tflite::TensorInfo& tensor = model.subgraphs[signature.subgraph].tensors[index];
    std::vector<DeclaredDim> shape(tensor.shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (!tensor.is_free[axis]) shape[axis].size = tensor.shape[axis];
    }
    inputs.push_back({name, tflite::element_dtype(tensor.type), std::move(shape)});
  }
  return inputs;
}

ir::Graph translate(const tflite::Model& model, const tflite::Signature& signature, const std::string& path,
                    const Options& options, Budget& budget) {
  Translation translation{{options, budget}, model};
  const bool several = model.signatures.size() > 1;
  return translation.finish(several ? fmt::format("signature {} of {}", quote(signature.key), path) : path,
                            [&] { import_function(translation, signature); });
}

}  // namespace mlpk::import::lite
