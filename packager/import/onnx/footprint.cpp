#include "packager/import/onnx/footprint.h"

namespace mlpk::import {
namespace {

size_t text_bytes(const std::string& text) { return sizeof(std::string) + text.size(); }

size_t text_bytes(const std::vector<std::string>& texts) {
  size_t bytes = 0;
  for (const std::string& text : texts) bytes += text_bytes(text);
  return bytes;
}

size_t text_bytes(const onnx::Literal& literal) { return literal.strings ? text_bytes(*literal.strings) : 0; }

}  // namespace

size_t footprint(const onnx::Attribute& attribute) {
  const auto* value = &attribute.value;
  size_t bytes = sizeof(attribute) + attribute.name.size();
  if (const auto* text = std::get_if<std::string>(value)) bytes += text->size();
  if (const auto* list = std::get_if<std::vector<int64_t>>(value)) bytes += list->size() * sizeof(int64_t);
  if (const auto* list = std::get_if<std::vector<float>>(value)) bytes += list->size() * sizeof(float);
  if (const auto* list = std::get_if<std::vector<std::string>>(value)) bytes += text_bytes(*list);
  if (const auto* literal = std::get_if<onnx::Literal>(value)) bytes += text_bytes(*literal);
  if (const auto* graph = std::get_if<std::shared_ptr<const onnx::Graph>>(value)) bytes += footprint(**graph);
  if (const auto* reference = std::get_if<onnx::AttributeReference>(value)) bytes += reference->name.size();
  return bytes;
}

size_t footprint(const onnx::Graph& graph) {
  size_t bytes = sizeof(graph);
  for (const onnx::Node& node : graph.nodes) {
    bytes +=
        sizeof(node) + node.name.size() + node.domain.size() + node.op_type.size() + node.overload.size();
    bytes += text_bytes(node.inputs) + text_bytes(node.outputs);
    for (const onnx::Attribute& attribute : node.attributes) bytes += footprint(attribute);
  }
  for (const onnx::Initializer& initializer : graph.initializers)
    bytes += text_bytes(initializer.name) + text_bytes(initializer.value);
  for (const onnx::ValueInfo& input : graph.inputs) bytes += text_bytes(input.name);
  for (const onnx::ValueInfo& output : graph.outputs) bytes += text_bytes(output.name);
  return bytes;
}

size_t footprint(const Datum& datum) {
  return datum.items.size() * sizeof(ir::Value) + (datum.labels ? text_bytes(*datum.labels) : 0);
}

}  // namespace mlpk::import
