#include "packager/import/onnx/translate.h"

#include <algorithm>

#include "formats/base/suggest.h"
#include "packager/import/onnx/scope.h"

namespace mlpk::import {
namespace {

// What exporters write for a dimension that has no name. Two of these need not be equal.
bool is_placeholder(const std::string& name) { return name == "?" || name == "None" || name == "-1"; }

std::string describe(const onnx::Type& type) {
  switch (type.kind) {
    case onnx::Type::Kind::Tensor:
      return "a tensor whose elements are " + onnx::element_type_name(type.element_type);
    case onnx::Type::Kind::Sequence: return "a sequence";
    case onnx::Type::Kind::Map: return "a map";
    case onnx::Type::Kind::Optional: return "an optional";
    default: return "of no known type";
  }
}

std::optional<DType> tensor_dtype(const onnx::Type& type) {
  return type.kind == onnx::Type::Kind::Tensor ? dtype_from_number(type.element_type) : std::nullopt;
}

void define_inputs(Scope& scope) {
  Translation& translation = scope.translation();
  const std::vector<DeclaredInput> declared = declared_inputs(translation.model);
  const std::map<std::string, Value> bound = translation.bind(declared);
  for (size_t i = 0; i < declared.size(); ++i) {
    const onnx::ValueInfo& input = translation.model.graph.inputs[i];
    if (bound.contains(input.name)) {
      scope.define(input.name, bound.at(input.name));
    } else if (!declared[i].has_default) {
      scope.define(input.name, std::nullopt);
      if (declared[i].dtype) continue;
      translation.problems.push_back(
          {fmt::format("input {} is {}, but a function takes only tensors of numbers", quote(input.name),
                       describe(input.type))});
    }
  }
}

void add_output(Translation& translation, const onnx::ValueInfo& declared, const Datum& datum) {
  if (!datum.value || datum.is_sequence()) {
    fail(
        "output {} is {}, but a function gives only tensors\n  end the model with ConcatFromSequence or "
        "SequenceAt",
        quote(declared.name), import::describe(datum));
  }
  const std::optional<DType> dtype = tensor_dtype(declared.type);
  if (dtype && *dtype != datum.value.dtype()) {
    fail("output {} is declared as {}, but its nodes give {}", quote(declared.name), name(*dtype),
         import::describe(datum));
  }
  const std::vector<ir::Port>& outputs = translation.builder.graph().signature.outputs;
  if (std::ranges::count(outputs, declared.name, &ir::Port::name) > 0) return;
  translation.builder.output(declared.name, datum.value, datum.labels ? *datum.labels : Labels());
}

void import_outputs(Scope& scope) {
  Translation& translation = scope.translation();
  const onnx::Graph& graph = translation.model.graph;
  if (graph.outputs.empty()) fail("it has no outputs");
  const std::vector<Datum> outputs = scope.import_graph(graph);
  for (size_t i = 0; i < outputs.size(); ++i) {
    try {
      add_output(translation, graph.outputs[i], outputs[i]);
    } catch (const Error& error) {
      translation.problems.push_back({error.what()});
    }
  }
}

}  // namespace

std::vector<DeclaredInput> declared_inputs(const onnx::Model& model) {
  std::set<std::string> initialized;
  for (const onnx::Initializer& initializer : model.graph.initializers) initialized.insert(initializer.name);
  std::vector<DeclaredInput> inputs;
  for (const onnx::ValueInfo& input : model.graph.inputs) {
    DeclaredInput declared = {input.name, tensor_dtype(input.type), {}, initialized.contains(input.name)};
    if (input.type.shape) {
      declared.shape.emplace();
      for (const onnx::Dimension& dim : *input.type.shape) {
        declared.shape->push_back({dim.value, dim.value || is_placeholder(dim.name) ? "" : dim.name});
      }
    }
    inputs.push_back(std::move(declared));
  }
  return inputs;
}

ir::Graph translate(const onnx::Model& model, const std::string& path, const Options& options,
                    Budget& budget) {
  Translation translation(model, options, budget);
  Scope scope(translation);
  return translation.finish(path, [&] {
    define_inputs(scope);
    import_outputs(scope);
  });
}

}  // namespace mlpk::import
