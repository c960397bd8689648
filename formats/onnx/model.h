// An ONNX model as plain structs. Large tensors point into a mapping of their file, which they keep alive.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "formats/base/file.h"
#include "formats/tensor/tensor.h"

namespace mlpk::onnx {

// TensorProto.DataType's number for strings. DType has the numbers of all types that can be compiled.
constexpr int kStringType = 8;

// "f32", "string", "complex64": for any number of TensorProto.DataType.
std::string element_type_name(int64_t number);

// A tensor of numbers or, with `strings` set, an i64 tensor of positions in `strings`.
struct Literal {
  Tensor tensor;
  std::optional<std::vector<std::string>> strings;
};

struct Dimension {
  std::optional<int64_t> value;  // absent if free, which includes a negative value in the file
  std::string name;              // may be empty
};

struct Type {
  enum class Kind : uint8_t { Unknown, Tensor, Sequence, Map, Optional, Other };
  Kind kind = Kind::Unknown;
  int element_type = 0;                         // of a tensor, or of a map's keys
  std::optional<std::vector<Dimension>> shape;  // absent if even the rank is unknown
  std::shared_ptr<const Type> inner;            // of a sequence, an optional, or a map's values
};

struct ValueInfo {
  std::string name;
  Type type;
};

struct Graph;

// Within a function: stands for the calling node's attribute of this name.
struct AttributeReference {
  std::string name;
};

struct Attribute {
  std::string name;
  // std::monostate is a kind that no operator takes.
  std::variant<std::monostate, int64_t, float, std::string, std::vector<int64_t>, std::vector<float>,
               std::vector<std::string>, Literal, std::shared_ptr<const Graph>, Type, AttributeReference>
      value;
};

struct Node {
  std::string name;
  std::string domain;  // empty for the default domain, however the file spells it
  std::string op_type;
  std::string overload;
  std::vector<std::string> inputs;  // an empty name is an input or output that is left out
  std::vector<std::string> outputs;
  std::vector<Attribute> attributes;
};

struct Initializer {
  std::string name;
  Literal value;  // dense, even if the file has it sparse
};

struct Graph {
  std::vector<Node> nodes;  // in the file's order, which need not be one in which they can run
  std::vector<Initializer> initializers;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
};

// The version of each domain.
using Opsets = std::map<std::string, int64_t>;

struct Function {
  std::string name;
  std::string domain;
  std::string overload;
  std::vector<std::string> parameters;  // attributes without a default
  std::vector<Attribute> defaults;
  Opsets opsets;
  Graph body;  // its inputs and outputs have no types
};

struct Model {
  int64_t ir_version = 0;
  Opsets opsets;
  Graph graph;
  std::vector<Function> functions;
  std::map<std::string, std::string> metadata;
  std::vector<std::string> external_files;  // each once
  int64_t external_bytes = 0;               // of those
  Bytes file;
};

// Throws Error, naming the file, if it is damaged or no ONNX model. External data must be in regular files
// within the model's folder.
Model read_model(const Bytes& file, const std::string& path);

}  // namespace mlpk::onnx
