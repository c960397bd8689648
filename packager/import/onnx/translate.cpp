#include "packager/import/onnx/translate.h"

#include <algorithm>

#include "formats/base/suggest.h"
#include "formats/tensor/text.h"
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

bool holds_strings(const onnx::Type& type) {
  return type.kind == onnx::Type::Kind::Tensor && type.element_type == onnx::kStringType;
}

template <class Named>
std::string unused_name(std::string name, const std::vector<Named>& taken) {
  while (find_named(taken, name) != nullptr) name += "_";
  return name;
}

// All inputs of strings point into one more input, which has room for the longest of each.
void define_strings(Scope& scope, const std::vector<DeclaredInput>& declared,
                    const std::map<std::string, Value>& bound) {
  constexpr int64_t kUsualLongest = 4096;
  Translation& translation = scope.translation();
  Builder& b = translation.builder;
  ir::Signature& signature = b.graph().signature;
  std::vector<ops::Text> texts;
  int64_t total = 0;
  for (const DeclaredInput& input : declared) {
    if (!input.is_text || !bound.contains(input.name)) continue;
    const Value spans = bound.at(input.name);
    if (const auto* constant = spans.as<ir::Constant>()) {
      scope.define(input.name, Datum::strings(b.reshape(b.iota(spans.type().size()), spans.shape()),
                                              strings_of(constant->value)));
      continue;
    }
    std::ranges::find(signature.inputs, input.name, &ir::Port::name)->role = ir::Role::Text;
    const auto& bounds = translation.options.bounds;
    texts.push_back(
        {spans, {}, bounds.contains(input.name) ? bounds.at(input.name) : kUsualLongest, input.name});
    total += std::min(spans.type().size().upper(), kMaxBound) * texts.back().longest;
    total = std::clamp<int64_t>(total, 1, kMaxBound);
  }
  if (texts.empty()) return;
  const std::string size = unused_name("text_size", signature.symbols);
  translation.symbol_flags[size] = "--const";
  const Value bytes =
      b.input(unused_name("text_bytes", declared), {DType::U8, {b.free_symbol(size, 0, total)}});
  signature.inputs.back().role = ir::Role::TextBytes;
  for (const ops::Text& text : texts)
    scope.define(text.name, Datum::of_text({text.spans, bytes, text.longest, text.name}));
}

void define_inputs(Scope& scope) {
  Translation& translation = scope.translation();
  const std::vector<DeclaredInput> declared = declared_inputs(translation.model);
  const std::map<std::string, Value> bound = bind_inputs(translation, declared);
  for (size_t i = 0; i < declared.size(); ++i) {
    const onnx::ValueInfo& input = translation.model.graph.inputs[i];
    if (bound.contains(input.name)) {
      scope.define(input.name, bound.at(input.name));
    } else if (!declared[i].has_default) {
      scope.define(input.name, std::nullopt);
      if (declared[i].dtype) continue;
      translation.problems.push_back(
          {fmt::format("input {} is {}, but a function takes only tensors of numbers or strings",
                       quote(input.name), describe(input.type))});
    }
  }
  define_strings(scope, declared, bound);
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
  if (contains(outputs, declared.name, &ir::Port::name)) return;
  translation.builder.output(declared.name, datum.value, datum.labels ? *datum.labels : Labels());
  if (datum.kind == Datum::Kind::Text) translation.graph.signature.outputs.back().role = ir::Role::Text;
}

void import_outputs(Scope& scope) {
  Translation& translation = scope.translation();
  const onnx::Graph& graph = translation.model.graph;
  if (graph.outputs.empty()) fail("it has no outputs");
  std::vector<Datum> outputs = scope.import_graph(graph);
  Builder& b = translation.builder;
  std::vector<Datum*> texts;
  for (Datum& output : outputs) {
    if (output.kind == Datum::Kind::Text) texts.push_back(&output);
  }
  if (!texts.empty()) share_bytes(b, texts);
  for (size_t i = 0; i < outputs.size(); ++i) {
    translation.attempt([&] { add_output(translation, graph.outputs[i], outputs[i]); });
  }
  if (texts.empty()) return;
  b.output(unused_name("result_bytes", graph.outputs), text_of(b, *texts[0]).bytes);
  translation.graph.signature.outputs.back().role = ir::Role::TextBytes;
}

}  // namespace

std::vector<DeclaredInput> declared_inputs(const onnx::Model& model) {
  std::set<std::string> initialized;
  for (const onnx::Initializer& initializer : model.graph.initializers) initialized.insert(initializer.name);
  std::vector<DeclaredInput> inputs;
  for (const onnx::ValueInfo& input : model.graph.inputs) {
    DeclaredInput declared = {input.name, tensor_dtype(input.type), {}, initialized.contains(input.name)};
    if (declared.is_text = holds_strings(input.type); declared.is_text) declared.dtype = DType::I64;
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
