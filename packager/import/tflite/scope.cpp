#include "packager/import/tflite/scope.h"

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "packager/import/tflite/context.h"
#include "packager/import/tflite/custom.h"
#include "packager/import/tflite/quantized.h"
#include "packager/import/tflite/variables.h"

namespace mlpk::import::lite {
namespace {

std::string why_missing(const tflite::Operator& node) {
  if (!node.is_custom)
    return "the operator is not supported\n  docs/tflite-operators.md lists those that are";
  if (node.name.starts_with("Flex")) {
    return "it is a TensorFlow operator, which needs TensorFlow to run\n  convert the model with "
           "TFLITE_BUILTINS only";
  }
  if (node.name == "edgetpu-custom-op" || node.name == "ethos-u") {
    return "it is code for an accelerator\n  use the model from before it was compiled for that";
  }
  return "the custom operator is not supported\n  docs/tflite-operators.md lists those that are; for "
         "another, give a function under `operators` in mlpack.yaml";
}

std::string why_unusable(const tflite::TensorInfo& tensor, const Operator& row) {
  if (!tensor.unsupported.empty()) return fmt::format("tensor {} {}", quote(tensor.name), tensor.unsupported);
  if (tflite::element_dtype(tensor.type) || tensor.type == tflite::kResource) return "";
  if (tensor.type == tflite::kComplex64 && row.takes_complex) return "";
  return fmt::format("tensor {} is {}, which is not supported here", quote(tensor.name),
                     tflite::element_type_name(tensor.type));
}

// About how many bytes importing the node reads or copies. Many nodes may share them in the file.
size_t footprint(const tflite::Subgraph& graph, const tflite::Operator& node) {
  size_t bytes = node.custom_options.size();
  for (const auto* tensors : {&node.inputs, &node.outputs}) {
    for (const int tensor : *tensors) {
      bytes += sizeof(Datum);
      if (tensor != tflite::kAbsent)
        bytes += graph.tensors[tensor].quantization.scales.size() * sizeof(int64_t);
    }
  }
  return bytes;
}

class Scope {
 public:
  Scope(Translation& translation, int index)
      : translation_(translation),
        index_(index),
        graph_(translation.model.subgraphs[index]),
        data_(graph_.tensors.size()),
        blocked_(graph_.tensors.size()) {}

  std::vector<Datum> import(const std::vector<Datum>& arguments) {
    if (arguments.size() != graph_.inputs.size()) {
      fail("subgraph {} takes {} tensors, but is given {}", index_, graph_.inputs.size(), arguments.size());
    }
    translation_.budget.spend_on_bytes((data_.size() + graph_.outputs.size()) * sizeof(Datum));
    for (size_t i = 0; i < arguments.size(); ++i) {
      data_[graph_.inputs[i]] = arguments[i];
      blocked_[graph_.inputs[i]] = !arguments[i].value && arguments[i].variable.empty();
    }
    const std::string outer_origin = translation_.builder.origin();
    bool complete = true;
    for (size_t position = 0; position < graph_.operators.size(); ++position) {
      translation_.budget.spend_on_node();
      translation_.budget.spend_on_bytes(footprint(graph_, graph_.operators[position]));
      const bool built = try_node(position);
      translation_.budget.spend_on_graph();
      for (const int output : graph_.operators[position].outputs) blocked_[output] = !built;
      complete = complete && built;
    }
    translation_.builder.set_origin(outer_origin);
    if (!complete) throw Blocked();
    return find(graph_.outputs);
  }

 private:
  bool try_node(size_t position) {
    const tflite::Operator& node = graph_.operators[position];
    // The survey has reported these.
    const bool is_users = translation_.options.operators.contains(node.name);
    if (!is_users && !why_unsupported(graph_, node).empty()) return false;
    const auto import = [&] {
      translation_.builder.set_origin(node.outputs.empty() ? node.name
                                                           : graph_.tensors[node.outputs[0]].name);
      const std::vector<Datum> inputs = find(node.inputs);
      const std::vector<Datum> outputs =
          is_users ? import_custom(translation_.builder, translation_.options.operators.at(node.name), graph_,
                                   node, inputs)
                   : Context(translation_, index_, node, inputs).run();
      for (size_t i = 0; i < outputs.size(); ++i) data_[node.outputs[i]] = outputs[i];
    };
    return translation_.attempt(import, [&] { return describe_node(translation_.model, index_, position); });
  }

  std::vector<Datum> find(const std::vector<int>& tensors) {
    return mapped<Datum>(
        tensors, [&](const int tensor) { return tensor == tflite::kAbsent ? Datum() : find(tensor); });
  }

  Datum find(int tensor) {
    const tflite::TensorInfo& info = graph_.tensors[tensor];
    if (blocked_[tensor] && translation_.problems.empty())
      fail("tensor {} is an input of subgraph {}, whose caller or signature leaves it out", quote(info.name),
           index_);
    if (blocked_[tensor]) throw Blocked();
    Datum& datum = data_[tensor];
    translation_.budget.spend_on_bytes(datum.variable.size() + info.name.size());
    if (datum.value || !datum.variable.empty()) return datum;
    if (info.is_variable) {
      const auto held = translation_.variables.find(variable_name(translation_.model, index_, tensor));
      if (held != translation_.variables.end()) return {held->second};
    }
    const std::optional<DType> dtype = tflite::element_dtype(info.type);
    if (info.data && dtype) {
      Builder& b = translation_.builder;
      const Value stored = b.constant(*info.data, info.name);
      datum.value =
          info.blockwise ? dequantize_blocks(b, stored, *info.blockwise, graph_) : b.cast(stored, *dtype);
    } else if (dtype && element_count(info.shape) == 0) {
      datum.value = translation_.builder.constant(Tensor::zeros(*dtype, info.shape));
    } else {
      refuse_missing(tensor);
    }
    return datum;
  }

  [[noreturn]] void refuse_missing(int tensor) const {
    const std::string name = quote(graph_.tensors[tensor].name);
    translation_.budget.spend_on_bytes(graph_.operators.size());
    for (size_t position = 0; position < graph_.operators.size(); ++position) {
      if (!contains(graph_.operators[position].outputs, tensor)) continue;
      fail("tensor {} is read before node {} gives it: the nodes form a cycle, or are out of order", name,
           position);
    }
    fail("tensor {} is no input or constant, and no node gives it", name);
  }

  Translation& translation_;
  int index_;
  const tflite::Subgraph& graph_;
  std::vector<Datum> data_;
  std::vector<bool> blocked_;
};

}  // namespace

std::vector<Datum> import_subgraph(Translation& translation, int index, const std::vector<Datum>& arguments) {
  return Scope(translation, index).import(arguments);
}

std::string describe_node(const tflite::Model& model, int subgraph, size_t position) {
  const tflite::Subgraph& graph = model.subgraphs[subgraph];
  const tflite::Operator& node = graph.operators[position];
  return fmt::format("node {}{} ({}{})", position,
                     subgraph == 0 ? "" : fmt::format(" of subgraph {}", subgraph), printable(node.name),
                     node.outputs.empty() ? "" : ", giving " + quote(graph.tensors[node.outputs[0]].name));
}

std::string why_unsupported(const tflite::Subgraph& graph, const tflite::Operator& node) {
  const Operator* row = find_operator(node);
  if (row == nullptr) return why_missing(node);
  if (!node.options.is_empty() && (row->options_type.empty() || node.options.type() != row->options_type))
    return "it has the options of another operator";
  if (const std::optional<int> field = node.options.unknown_field())
    return fmt::format("it sets field {} of its options, which is not supported", *field);
  for (const auto* tensors : {&node.inputs, &node.outputs}) {
    for (const int tensor : *tensors) {
      std::string reason = tensor == tflite::kAbsent ? "" : why_unusable(graph.tensors[tensor], *row);
      if (!reason.empty()) return reason;
    }
  }
  return "";
}

}  // namespace mlpk::import::lite
