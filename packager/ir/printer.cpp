#include "packager/ir/printer.h"

#include <algorithm>

#include "formats/base/error.h"
#include "formats/base/lists.h"
#include "packager/ir/quantized.h"

namespace mlpk::ir {
namespace {

template <class T>
std::string list(const std::vector<T>& numbers) {
  return to_string(Shape(numbers.begin(), numbers.end()));
}

std::string names(const Values& values) {
  return joined(values, ", ", [](Value value) {
    return value.node->types.size() > 1 ? fmt::format("%{}.{}", value.node->id, value.index)
                                        : fmt::format("%{}", value.node->id);
  });
}

std::string describe_window(const Window& window) {
  return fmt::format("strides {} dilations {} before {}", list(window.strides), list(window.dilations),
                     to_string(window.before));
}

std::string describe_constant(const Tensor& tensor) {
  constexpr int64_t kShown = 6;
  std::string text;
  for (int64_t i = 0; i < std::min(tensor.size(), kShown); ++i)
    text += fmt::format("{}{:g}", i == 0 ? "" : ",", tensor.as_double(i));
  return fmt::format("{{{}{}}}", text, tensor.size() > kShown ? ",..." : "");
}

std::string describe_output(const Requantization& output) {
  return fmt::format("{} zero {} in {}..{}",
                     output.rounding == Rounding::TwoStep ? "two_step" : "nearest_even", output.zero,
                     output.low, output.high);
}

std::string describe_filter(const QuantizedFilter& filter) {
  return fmt::format("{}{} zero {} {}{}", filter.groups > 1 ? fmt::format("groups {} ", filter.groups) : "",
                     describe(filter.weights), filter.zero, describe_window(filter.window),
                     filter.output ? " then " + describe_output(*filter.output) : "");
}

std::string describe_call(const Call& call) {
  std::string text = fmt::format("{} {}", name(call.callee->convention), full_name(*call.callee));
  if (!call.dims.empty()) text += " with " + to_string(call.dims);
  for (const auto& [id, symbol] : call.binds) text += fmt::format(" binds {}", symbol.name);
  return text;
}

std::string attributes(const Node& node) {
  if (const auto* op = node.as<Call>()) return describe_call(*op);
  if (const auto* op = node.as<Constant>()) return describe_constant(op->value);
  if (const auto* op = node.as<Sizes>()) return to_string(op->values);
  if (const auto* op = node.as<Cast>()) return op->saturate ? "saturate" : "";
  if (const auto* op = node.as<Transpose>()) return list(op->permutation);
  if (const auto* op = node.as<Slice>())
    return fmt::format("from {} by {}", to_string(op->starts), list(op->steps));
  if (const auto* op = node.as<Pad>()) return to_string(op->before);
  if (const auto* op = node.as<Concat>()) return fmt::format("axis {}", op->axis);
  if (const auto* op = node.as<Gather>()) return list(op->follows);
  if (const auto* op = node.as<Scatter>()) return fmt::format("{} {}", name(op->combine), list(op->follows));
  if (const auto* op = node.as<Reduce>()) return fmt::format("{} {}", name(op->combine), list(op->axes));
  if (const auto* op = node.as<ArgReduce>()) {
    return fmt::format("{} {} axis {}", op->last ? "last" : "first", op->largest ? "max" : "min", op->axis);
  }
  if (const auto* op = node.as<Scan>()) return fmt::format("{} axis {}", name(op->combine), op->axis);
  if (const auto* op = node.as<Conv>())
    return fmt::format("{} groups {}", describe_window(op->window), op->groups);
  if (const auto* op = node.as<Pool>())
    return fmt::format("{} {} {}", name(op->combine), list(op->taps), describe_window(op->window));
  if (const auto* op = node.as<Fourier>()) return fmt::format("sign {}", op->sign);
  if (const auto* op = node.as<Softmax>()) return fmt::format("axis {}", op->axis);
  if (const auto* op = node.as<Normalize>())
    return fmt::format("{}epsilon {}", op->center ? "center " : "", op->epsilon);
  if (const auto* op = node.as<Quantize>())
    return fmt::format("scale {} zero {}", op->affine.scale, op->affine.zero);
  if (const auto* op = node.as<Dequantize>())
    return element_count(op->blocks) > 1 ? "blocks " + list(op->blocks) : "";
  if (const auto* op = node.as<QuantizedConv>()) return describe_filter(*op->filter);
  if (const auto* op = node.as<QuantizedAdd>()) return describe_output(op->sum->output);
  if (const auto* op = node.as<Sort>()) return op->descending ? "descending" : "";
  if (const auto* op = node.as<Require>()) return to_string(*op);
  if (const auto* op = node.as<Bind>())
    return fmt::format("{} in {}..{}", op->symbol.name, op->symbol.min, op->symbol.max);
  return "";
}

void print(const Region& region, const std::string& indent, std::string& text) {
  for (const Value parameter : region.parameters) {
    text += fmt::format("{}{} = parameter : {}\n", indent, names({parameter}), to_string(parameter.type()));
  }
  for (const Node* node : region.nodes) {
    text += fmt::format("{}%{} = {}({})", indent, node->id, name(node->op), names(node->inputs));
    if (const std::string details = attributes(*node); !details.empty()) text += " " + details;
    for (size_t i = 0; i < node->types.size(); ++i)
      text += (i == 0 ? " : " : ", ") + to_string(node->types[i]);
    text += node->origin.empty() ? "\n" : fmt::format("  # {}\n", node->origin);
    for (const Region& inner : node->regions) print(inner, indent + "    ", text);
  }
  text += fmt::format("{}return {}\n", indent, names(region.results));
}

}  // namespace

std::string to_string(const Require& require) {
  return to_string(require.first) + (require.exact ? " == " : " <= ") + to_string(require.second);
}

std::string to_string(const Graph& graph) {
  std::string text;
  for (const Symbol& symbol : graph.signature.symbols) {
    if (symbol.id < graph.signature.free_symbols)
      text += fmt::format("{} in {}..{}\n", symbol.name, symbol.min, symbol.max);
  }
  print(graph.body, "", text);
  return text;
}

std::string to_string(const Module& module) {
  return joined(module.functions, "\n", [](const FunctionPtr& function) {
    std::string text = fmt::format("{} {}\n", name(function->convention), signature_text(*function));
    if (function->has_body()) print(function->graph->body, "    ", text);
    return text;
  });
}

}  // namespace mlpk::ir
