#include "packager/import/onnx/custom.h"

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "packager/import/custom.h"
#include "packager/import/onnx/schedule.h"

namespace mlpk::import {
namespace {

Tensor numbers_of(const onnx::Attribute& attribute) {
  const auto& value = attribute.value;
  if (const auto* one = std::get_if<int64_t>(&value)) return Tensor::from_bytes(DType::I64, {}, one);
  if (const auto* one = std::get_if<float>(&value)) return Tensor::from_bytes(DType::F32, {}, one);
  if (const auto* text = std::get_if<std::string>(&value))
    return Tensor::from_bytes(DType::U8, {std::ssize(*text)}, text->data());
  if (const auto* list = std::get_if<std::vector<int64_t>>(&value))
    return Tensor::from_bytes(DType::I64, {std::ssize(*list)}, list->data());
  if (const auto* list = std::get_if<std::vector<float>>(&value))
    return Tensor::from_bytes(DType::F32, {std::ssize(*list)}, list->data());
  const auto* literal = std::get_if<onnx::Literal>(&value);
  if (literal == nullptr || literal->strings)
    fail("its attribute {} is neither numbers nor one string, so no function can take it",
         quote(attribute.name));
  return literal->tensor;
}

}  // namespace

std::string operator_name(const std::string& domain, const std::string& op_type) {
  return domain.empty() ? op_type : domain + "." + op_type;
}

std::set<std::string> operator_names(const onnx::Model& model) {
  std::multimap<std::string, const onnx::Graph*> bodies;
  for (const onnx::Function& function : model.functions)
    bodies.emplace(operator_name(function.domain, function.name), &function.body);
  std::set<std::string> names;
  std::vector<const onnx::Graph*> pending = {&model.graph};
  while (!pending.empty()) {
    const onnx::Graph& graph = *pending.back();
    pending.pop_back();
    for (const onnx::Node& node : graph.nodes) {
      for (const onnx::Graph* inner : subgraphs(node)) pending.push_back(inner);
      const auto [name, is_new] = names.insert(operator_name(node.domain, node.op_type));
      for (auto [body, end] = bodies.equal_range(*name); is_new && body != end; ++body)
        pending.push_back(body->second);
    }
  }
  return names;
}

std::vector<Datum> import_custom(ir::Builder& b, const ir::FunctionPtr& function, const onnx::Node& node,
                                 const std::vector<Datum>& inputs) {
  ir::Values operands;
  for (const Datum& input : inputs) {
    if (input.kind != Datum::Kind::Tensor)
      fail("its input {} is {}, but a function takes only tensors of numbers", operands.size(),
           describe(input));
    operands.push_back(input.value);
  }
  NamedNumbers attributes;
  for (const onnx::Attribute& attribute : node.attributes) attributes[attribute.name] = numbers_of(attribute);
  if (node.outputs.size() > function->signature().outputs.size())
    fail("it has {} outputs, which is too many for {}", node.outputs.size(), signature_text(*function));
  const ir::Values results = call_custom(b, function, std::move(operands), std::move(attributes));
  return {results.begin(), results.end()};
}

}  // namespace mlpk::import
