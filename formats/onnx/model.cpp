// One function for each message of onnx.proto, whose field numbers are the cases here.
#include "formats/onnx/model.h"

#include <cstring>

#include "formats/base/error.h"
#include "formats/base/file_kind.h"
#include "formats/base/model_limits.h"
#include "formats/onnx/tensor_reader.h"

namespace mlpk::onnx {
namespace {

enum AttributeType : uint8_t { kFloat = 1, kInt = 2, kString = 3, kFloats = 6, kInts = 7, kStrings = 8 };

Graph read_graph(Message message, const TensorSource& source);
Type read_type(Message message);

std::string read_domain(Message& message) {
  const std::string domain = message.text();
  return domain == "ai.onnx" ? "" : domain;
}

void read_opset(Message message, Opsets& opsets) {
  std::string domain;
  int64_t version = 0;
  while (message.next()) {
    if (message.field() == 1) domain = read_domain(message);
    if (message.field() == 2) version = message.integer();
  }
  opsets[domain] = std::max(opsets[domain], version);
}

Dimension read_dimension(Message message) {
  Dimension dimension;
  while (message.next()) {
    if (message.field() == 1) dimension.value = message.integer();
    if (message.field() == 2) dimension.name = message.text();
  }
  if (dimension.value && *dimension.value < 0) dimension.value.reset();
  return dimension;
}

std::vector<Dimension> read_shape(Message message) {
  std::vector<Dimension> shape;
  while (message.next()) {
    if (message.field() == 1) shape.push_back(read_dimension(message.message()));
  }
  check_rank(shape.size());
  return shape;
}

// A tensor has an element type and a shape, and a map a key type and the values' type. A sequence or an
// optional has only its inner type.
Type read_type_of_kind(Message message, Type::Kind kind) {
  const bool has_two = kind == Type::Kind::Tensor || kind == Type::Kind::Map;
  Type type = {kind};
  while (message.next()) {
    if (has_two && message.field() == 1) type.element_type = static_cast<int>(message.integer());
    if (message.field() != (has_two ? 2 : 1)) continue;
    if (kind == Type::Kind::Tensor) {
      type.shape = read_shape(message.message());
    } else {
      type.inner = std::make_shared<Type>(read_type(message.message()));
    }
  }
  return type;
}

Type read_type(Message message) {
  Type type;
  while (message.next()) {
    switch (message.field()) {
      case 1: type = read_type_of_kind(message.message(), Type::Kind::Tensor); break;
      case 4: type = read_type_of_kind(message.message(), Type::Kind::Sequence); break;
      case 5: type = read_type_of_kind(message.message(), Type::Kind::Map); break;
      case 7:
      case 8: type = {Type::Kind::Other}; break;
      case 9: type = read_type_of_kind(message.message(), Type::Kind::Optional); break;
      default: break;
    }
  }
  return type;
}

ValueInfo read_value_info(Message message) {
  ValueInfo info;
  while (message.next()) {
    if (message.field() == 1) info.name = message.text();
    if (message.field() == 2) info.type = read_type(message.message());
  }
  return info;
}

std::vector<float> to_floats(const std::string& bytes) {
  std::vector<float> values(bytes.size() / sizeof(float));
  if (!values.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

Attribute read_attribute(Message message, const TensorSource& source) {
  Attribute attribute;
  int64_t type = 0;
  int64_t integer = 0;
  float real = 0;
  std::string text;
  std::string reals;
  std::vector<int64_t> integers;
  std::vector<std::string> texts;
  std::string reference;
  // The oldest files do not state the type, and writers of proto3 leave out a value that is zero.
  int64_t seen = 0;
  while (message.next()) {
    switch (message.field()) {
      case 1: attribute.name = message.text(); break;
      case 2: real = message.real(), seen = kFloat; break;
      case 3: integer = message.integer(), seen = kInt; break;
      case 4: text = message.text(), seen = kString; break;
      case 5: attribute.value = read_tensor(message.message(), source).value; break;
      case 6: attribute.value = std::make_shared<const Graph>(read_graph(message.message(), source)); break;
      case 7: message.append_fixed(sizeof(float), reals), seen = kFloats; break;
      case 8: message.append_integers(integers), seen = kInts; break;
      case 9: texts.push_back(message.text()), seen = kStrings; break;
      case 14: attribute.value = read_type(message.message()); break;
      case 20: type = message.integer(); break;
      case 21: reference = message.text(); break;
      case 22: attribute.value = read_sparse_tensor(message.message(), source).value; break;
      default: break;
    }
  }
  switch (type == 0 ? seen : type) {
    case kFloat: attribute.value = real; break;
    case kInt: attribute.value = integer; break;
    case kString: attribute.value = std::move(text); break;
    case kFloats: attribute.value = to_floats(reals); break;
    case kInts: attribute.value = std::move(integers); break;
    case kStrings: attribute.value = std::move(texts); break;
    default: break;
  }
  if (!reference.empty()) attribute.value = AttributeReference{reference};
  return attribute;
}

Node read_node(Message message, const TensorSource& source) {
  Node node;
  while (message.next()) {
    switch (message.field()) {
      case 1: node.inputs.push_back(message.text()); break;
      case 2: node.outputs.push_back(message.text()); break;
      case 3: node.name = message.text(); break;
      case 4: node.op_type = message.text(); break;
      case 5: node.attributes.push_back(read_attribute(message.message(), source)); break;
      case 7: node.domain = read_domain(message); break;
      case 8: node.overload = message.text(); break;
      default: break;
    }
  }
  return node;
}

Graph read_graph(Message message, const TensorSource& source) {
  Graph graph;
  while (message.next()) {
    switch (message.field()) {
      case 1: graph.nodes.push_back(read_node(message.message(), source)); break;
      case 5: graph.initializers.push_back(read_tensor(message.message(), source)); break;
      case 11: graph.inputs.push_back(read_value_info(message.message())); break;
      case 12: graph.outputs.push_back(read_value_info(message.message())); break;
      case 15: graph.initializers.push_back(read_sparse_tensor(message.message(), source)); break;
      default: break;
    }
  }
  return graph;
}

Function read_function(Message message, const TensorSource& source) {
  Function function;
  while (message.next()) {
    switch (message.field()) {
      case 1: function.name = message.text(); break;
      case 4: function.body.inputs.push_back({message.text()}); break;
      case 5: function.body.outputs.push_back({message.text()}); break;
      case 6: function.parameters.push_back(message.text()); break;
      case 7: function.body.nodes.push_back(read_node(message.message(), source)); break;
      case 9: read_opset(message.message(), function.opsets); break;
      case 10: function.domain = read_domain(message); break;
      case 11: function.defaults.push_back(read_attribute(message.message(), source)); break;
      case 13: function.overload = message.text(); break;
      default: break;
    }
  }
  return function;
}

Model read_model(Message message, const TensorSource& source) {
  Model model;
  bool has_graph = false;
  while (message.next()) {
    switch (message.field()) {
      case 1: model.ir_version = message.integer(); break;
      case 7: model.graph = read_graph(message.message(), source), has_graph = true; break;
      case 8: read_opset(message.message(), model.opsets); break;
      case 14: read_entry(message.message(), model.metadata); break;
      case 25: model.functions.push_back(read_function(message.message(), source)); break;
      default: break;
    }
  }
  if (!has_graph) fail("it has no graph");
  if (model.opsets.empty()) {
    if (model.ir_version >= 3) fail("it names no opset, so it may be cut short");
    model.opsets[""] = 1;
  }
  return model;
}

}  // namespace

std::string element_type_name(int64_t number) {
  if (const std::optional<DType> dtype = dtype_from_number(number)) return std::string(name(*dtype));
  switch (number) {
    case 0: return "of no type";
    case kStringType: return "string";
    case 14: return "complex64";
    case 15: return "complex128";
    default: return fmt::format("of type number {}", number);
  }
}

Model read_model(const Bytes& file, const std::string& path) {
  ExternalData external(path);
  Allowance expansion(model_limits::kExpandedBytes, static_cast<int64_t>(file.size()),
                      "holding its sparse and external tensors");
  const TensorSource source = {file, &external, &expansion};
  try {
    Model model = read_model(Message(source.file.text()), source);
    model.external_files = external.paths();
    model.external_bytes = external.size();
    model.file = source.file;
    return model;
  } catch (const Error& error) {
    refuse_other_kind(source.file.text(), path, Wanted::Model);
    fail("{} cannot be read as an ONNX model: {}", path, error.what());
  }
}

}  // namespace mlpk::onnx
