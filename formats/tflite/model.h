// A TensorFlow Lite (LiteRT) model as plain structs. Weights stay where they lie in the mapped file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/tensor/tensor.h"
#include "formats/tflite/options.h"
#include "formats/tflite/table.h"

namespace mlpk::tflite {

// Element types that have no DType and that an importer may still handle.
constexpr int kComplex64 = 8;
constexpr int kResource = 13;

constexpr int kUint8 = 3;

// 4- and 2-bit integers are read as i8 or u8.
std::optional<DType> element_dtype(int type);
int packed_bits(int type);  // 4 or 2 for those, and otherwise 0
std::string element_type_name(int type);

// One scale and zero point, one for each position on an axis, or none.
struct Quantization {
  std::vector<float> scales;
  std::vector<int64_t> zero_points;  // as many as the scales
  int axis = 0;
};

// Of a constant whose scales and zero points are other constants, with an element for each block.
struct BlockQuantization {
  int scales = 0;
  int zero_points = -1;
  Extents blocks;  // by axis
};

struct TensorInfo {
  std::string name;
  int type = 0;
  Extents shape;
  std::vector<bool> is_free;  // by axis: the size may be chosen
  bool is_variable = false;   // keeps its value from one call to the next
  Quantization quantization;
  std::optional<BlockQuantization> blockwise;
  std::optional<Tensor> data;  // of a constant; dense, even where the file's is sparse, and i4 for int4
  std::string unsupported;     // why the tensor cannot be used, if so: "has custom quantisation"
};

constexpr int kAbsent = -1;

// The builtin operators' names, by code.
const std::vector<std::string>& builtin_names();

// Tensor indices are in range, or for an input kAbsent.
struct Operator {
  std::string name;  // "CONV_2D", or a custom operator's own
  bool is_custom = false;
  std::vector<int> inputs;
  std::vector<int> outputs;
  Options options;
  Bytes custom_options;
};

struct Subgraph {
  std::vector<TensorInfo> tensors;
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<Operator> operators;  // in the order in which they run
};

struct NamedTensor {
  std::string name;
  int tensor = 0;
};

// An entry point. Its tensors are in the subgraph's order.
struct Signature {
  std::string key;
  int subgraph = 0;
  std::vector<NamedTensor> inputs;
  std::vector<NamedTensor> outputs;
};

struct Model {
  std::vector<Subgraph> subgraphs;
  std::vector<Signature> signatures;  // for a file with none: the first subgraph, with its tensors' names
  Bytes file;
};

// By the file's identifier.
bool looks_like_model(const Bytes& file);

// `path` is for messages.
Model read_model(const Bytes& file, const std::string& path);

}  // namespace mlpk::tflite
