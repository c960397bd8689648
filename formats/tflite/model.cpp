#include "formats/tflite/model.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "formats/base/checked.h"
#include "formats/base/error.h"
#include "formats/base/file_kind.h"
#include "formats/base/model_limits.h"
#include "formats/base/suggest.h"
#include "formats/tflite/weights.h"

namespace mlpk::tflite {
namespace {

// The numbers of the fields of each table.
// clang-format off
namespace model_field { enum : uint8_t { Version, Codes, Subgraphs, Buffers = 4, Metadata = 6, Signatures }; }
namespace code_field { enum : uint8_t { ShortCode, CustomName, Code = 3 }; }
namespace buffer_field { enum : uint8_t { Data, Offset, Size }; }
namespace subgraph_field { enum : uint8_t { Tensors, Inputs, Outputs, Operators }; }
namespace tensor_field {
enum : uint8_t { Shape, Type, Buffer, Name, Quantization, IsVariable, Sparsity, ShapeSignature, External = 10 };
}
namespace quantization_field { enum : uint8_t { Scales = 2, ZeroPoints, DetailsType, Details, Axis }; }
namespace block_field { enum : uint8_t { Scales, ZeroPoints, Size, Shape }; }
namespace operator_field {
enum : uint8_t { Code, Inputs, Outputs, OptionsType, Options, Custom, CustomOffset = 9, CustomSize, OptionsType2, Options2 };
}
namespace signature_field { enum : uint8_t { Inputs, Outputs, Key, Subgraph = 4 }; }
namespace named_field { enum : uint8_t { Name, Index }; }
// clang-format on

constexpr int kSchemaVersion = 3;
constexpr int kCustomCode = 32;
constexpr int kSecondUnion = 256;

int checked_index(int64_t index, size_t count, std::string_view what) {
  if (index < 0 || static_cast<size_t>(index) >= count) {
    fail("it is damaged: it refers to {} {}, but has only {}", what, index, count);
  }
  return static_cast<int>(index);
}

std::vector<int> tensor_indices(const std::vector<int64_t>& indices, const Subgraph& graph,
                                bool optional = false) {
  return mapped<int>(indices, [&](const int64_t index) {
    return optional && index == kAbsent ? kAbsent : checked_index(index, graph.tensors.size(), "tensor");
  });
}

// A lone size is that of the blocks on the last axis.
void read_blocks(const Table& table, TensorInfo& tensor) {
  Extents blocks = table.integers(block_field::Shape);
  if (blocks.empty() && !tensor.shape.empty()) {
    blocks.assign(tensor.shape.size(), 1);
    blocks.back() = table.integer(block_field::Size);
  }
  tensor.blockwise = {table.integer(block_field::Scales), table.integer(block_field::ZeroPoints), blocks};
  if (blocks.size() != tensor.shape.size() ||
      std::ranges::any_of(blocks, [](int64_t size) { return size < 1; }))
    tensor.unsupported = "has blocks that do not fit its axes";
}

void check_blocks(TensorInfo& tensor, const std::vector<TensorInfo>& all) {
  if (!tensor.blockwise || !tensor.unsupported.empty()) return;
  const auto& [scales, zero_points, blocks] = *tensor.blockwise;
  int64_t count = 1;
  for (size_t axis = 0; tensor.data && axis < blocks.size(); ++axis)
    count *= ceil_div(tensor.shape[axis], blocks[axis]);
  const auto fits = [&](int index) {
    const std::optional<Tensor>& data = all[checked_index(index, all.size(), "tensor")].data;
    return data && data->size() == count;
  };
  if (!tensor.data || byte_size(tensor.data->dtype()) > 2) {
    tensor.unsupported = "has blockwise quantisation, which only constants of up to 16 bits can have";
  } else if (!fits(scales) || (zero_points != kAbsent && !fits(zero_points))) {
    tensor.unsupported = "lacks a constant scale or zero point for each of its blocks";
  }
}

// Converters leave scales on float tensors, and a scale of 0 on integers that are only integers.
void read_quantization(const Table& table, TensorInfo& tensor) {
  const std::optional<DType> dtype = element_dtype(tensor.type);
  if (!dtype || !is_integer(*dtype)) return;
  constexpr uint8_t kBlockwise = 2;
  const auto details = table.scalar<uint8_t>(quantization_field::DetailsType);
  if (details == kBlockwise) return read_blocks(table.table(quantization_field::Details), tensor);
  if (details != 0) {
    tensor.unsupported = "has custom or multi-axis quantisation";
    return;
  }
  Quantization read = {table.vector<float>(quantization_field::Scales),
                       table.vector<int64_t>(quantization_field::ZeroPoints),
                       table.integer(quantization_field::Axis)};
  if (std::ranges::all_of(read.scales, [](float scale) { return scale == 0; })) return;
  if (read.zero_points.size() <= 1) {
    read.zero_points.resize(read.scales.size(), read.zero_points.empty() ? 0 : read.zero_points[0]);
  }
  // Old converters give a depthwise layer's bias the axis of its weights.
  if (tensor.shape.size() == 1 || read.scales.size() == 1) read.axis = 0;
  const bool fits_axis = read.axis >= 0 && read.axis < std::ssize(tensor.shape) &&
                         tensor.shape[read.axis] == std::ssize(read.scales);
  const auto is_stored_value = [&](int64_t zero) {
    return zero >= std::max<int64_t>(min_value(*dtype), INT32_MIN) &&
           zero <= static_cast<int64_t>(std::min<uint64_t>(max_value(*dtype), INT32_MAX));
  };
  if (read.zero_points.size() != read.scales.size() || (read.scales.size() > 1 && !fits_axis)) {
    tensor.unsupported = fmt::format("has {} scales and {} zero points, which do not fit its axis {}",
                                     read.scales.size(), read.zero_points.size(), read.axis);
  } else if (!std::ranges::all_of(read.scales,
                                  [](float scale) { return std::isfinite(scale) && scale >= 0; })) {
    tensor.unsupported = "has a scale that is negative or not finite";
  } else if (!std::ranges::all_of(read.zero_points, is_stored_value)) {
    tensor.unsupported = "has a zero point outside its type";
  } else {
    tensor.quantization = std::move(read);
  }
}

// Gives the subgraph's tensors the names that a signature has for them. One tensor may have several.
std::vector<NamedTensor> named_tensors(const std::vector<Table>& names, const std::vector<int>& order,
                                       const Subgraph& graph, Allowance& expansion) {
  std::multimap<int, std::string> by_tensor;
  for (const Table& entry : names) {
    by_tensor.emplace(
        checked_index(entry.scalar<uint32_t>(named_field::Index), graph.tensors.size(), "tensor"),
        entry.string(named_field::Name));
  }
  std::vector<NamedTensor> result;
  std::set<int> seen;
  for (const int tensor : order) {
    expansion.spend(static_cast<double>(sizeof(NamedTensor) + graph.tensors[tensor].name.size()));
    if (!seen.insert(tensor).second) continue;
    const auto [first, last] = by_tensor.equal_range(tensor);
    for (auto it = first; it != last; ++it) result.push_back({it->second, tensor});
    if (first == last) result.push_back({graph.tensors[tensor].name, tensor});
  }
  return result;
}

// A tensor is an input of its subgraph, or the output of one node, or neither.
void check_sources(const Subgraph& graph) {
  const std::set<int> inputs(graph.inputs.begin(), graph.inputs.end());
  std::set<int> given;
  for (const Operator& node : graph.operators) {
    for (const int tensor : node.outputs) {
      const std::string& name = graph.tensors[tensor].name;
      if (inputs.contains(tensor)) fail("tensor {} is an input, but a node gives it too", quote(name));
      if (!given.insert(tensor).second) fail("two nodes give the tensor {}", quote(name));
    }
  }
}

class Reader {
 public:
  explicit Reader(const Bytes& file)
      : file_(file),
        root_(Table::root(file)),
        codes_(root_.tables(model_field::Codes)),
        buffers_(root_.tables(model_field::Buffers)),
        expansion_(model_limits::kExpandedBytes, static_cast<int64_t>(file.size()),
                   "holding its sparse and shared tensors") {}

  Model read() {
    const auto version = root_.scalar<uint32_t>(model_field::Version);
    if (version != kSchemaVersion) fail("its schema version is {}; expected {}", version, kSchemaVersion);
    for (const Table& entry : root_.tables(model_field::Metadata)) {
      if (entry.string(named_field::Name) == "COMPRESSION_METADATA") {
        fail("its weights are compressed\n  use the model from before compression");
      }
    }
    Model model = {.file = file_};
    for (const Table& table : root_.tables(model_field::Subgraphs))
      model.subgraphs.push_back(subgraph(table));
    if (model.subgraphs.empty()) fail("it has no subgraph");
    std::vector<Table> signatures = root_.tables(model_field::Signatures);
    if (signatures.empty()) signatures.emplace_back();
    if (signatures.size() > model_limits::kSignatures)
      fail("it has {} signatures, and the limit is {}", signatures.size(), model_limits::kSignatures);
    for (const Table& table : signatures) {
      const int index = checked_index(table.scalar<uint32_t>(signature_field::Subgraph),
                                      model.subgraphs.size(), "subgraph");
      const Subgraph& graph = model.subgraphs[index];
      const std::string key = table.string(signature_field::Key);
      if (std::ranges::count(model.signatures, key, &Signature::key) > 0)
        fail("two signatures have the name {}", quote(key));
      model.signatures.push_back(
          {key, index, named_tensors(table.tables(signature_field::Inputs), graph.inputs, graph, expansion_),
           named_tensors(table.tables(signature_field::Outputs), graph.outputs, graph, expansion_)});
    }
    return model;
  }

 private:
  Subgraph subgraph(const Table& table) {
    Subgraph graph;
    for (const Table& entry : table.tables(subgraph_field::Tensors)) {
      graph.tensors.push_back(tensor(entry));
      std::string& name = graph.tensors.back().name;
      if (name.empty()) name = fmt::format("tensor_{}", graph.tensors.size() - 1);
    }
    for (TensorInfo& one : graph.tensors) check_blocks(one, graph.tensors);
    graph.inputs = tensor_indices(table.integers(subgraph_field::Inputs), graph);
    graph.outputs = tensor_indices(table.integers(subgraph_field::Outputs), graph);
    for (const Table& entry : table.tables(subgraph_field::Operators))
      graph.operators.push_back(node(entry, graph));
    check_sources(graph);
    return graph;
  }

  // Data is a vector in the structure or, in a large file, a range of the file past it.
  Bytes data(const Table& table, int vector_field, int offset_field, int size_field) const {
    const auto offset = table.scalar<uint64_t>(offset_field);
    const auto size = table.scalar<uint64_t>(size_field);
    if (offset <= 1) return table.bytes(vector_field);
    if (offset > file_.size() || size > file_.size() - offset) {
      fail("it is damaged or cut short: {} bytes at byte {} do not fit the file", size, offset);
    }
    return file_.slice(offset, size);
  }

  TensorInfo tensor(const Table& table) {
    TensorInfo info = {.name = table.string(tensor_field::Name),
                       .type = table.scalar<int8_t>(tensor_field::Type),
                       .shape = table.integers(tensor_field::Shape),
                       .is_variable = table.flag(tensor_field::IsVariable)};
    if (info.shape.size() > model_limits::kRank) {
      fail("tensor {} has {} axes, and the limit is {}", quote(info.name), info.shape.size(),
           model_limits::kRank);
    }
    const Extents signature = table.integers(tensor_field::ShapeSignature);
    for (size_t axis = 0; axis < info.shape.size(); ++axis) {
      info.is_free.push_back(info.shape[axis] < 0 || (axis < signature.size() && signature[axis] < 0));
    }
    read_quantization(table.table(tensor_field::Quantization), info);
    if (table.scalar<uint32_t>(tensor_field::External) != 0)
      info.unsupported = "has its data in another file";

    // Buffer 0 stands for no data, and a file need not hold it.
    const auto index = table.scalar<uint32_t>(tensor_field::Buffer);
    if (index == 0 || !element_dtype(info.type)) return info;
    const Table& buffer = buffers_[checked_index(index, buffers_.size(), "buffer")];
    const Bytes bytes = data(buffer, buffer_field::Data, buffer_field::Offset, buffer_field::Size);
    if (bytes.size() == 0) return info;
    try {
      info.data = weights(bytes, info, table.table(tensor_field::Sparsity));
    } catch (const OverLimit&) {
      throw;
    } catch (const Error& error) {
      fail("tensor {} is damaged: {}", quote(info.name), error.what());
    }
    return info;
  }

  // Converters give equal constants one buffer, which is then read once.
  Tensor weights(const Bytes& bytes, const TensorInfo& info, const Table& sparsity) {
    const auto key = std::tuple(bytes.data(), bytes.size(), info.type, info.shape);
    if (!sparsity && dense_.contains(key)) return dense_.at(key);
    Tensor tensor = read_weights(bytes, info.type, info.shape, sparsity, expansion_);
    if (!sparsity) dense_[key] = tensor;
    return tensor;
  }

  Operator node(const Table& table, const Subgraph& graph) const {
    using namespace operator_field;  // NOLINT(google-build-using-namespace)
    const Table& code = codes_[checked_index(table.scalar<uint32_t>(Code), codes_.size(), "operator code")];
    // Codes outgrew their byte. Writers fill in one field or both.
    const int number =
        std::max<int>(code.scalar<int8_t>(code_field::ShortCode), code.integer(code_field::Code));
    Operator result = {.is_custom = number == kCustomCode,
                       .inputs = tensor_indices(table.integers(Inputs), graph, true),
                       .outputs = tensor_indices(table.integers(Outputs), graph),
                       .custom_options = data(table, Custom, CustomOffset, CustomSize)};
    if (result.is_custom) {
      result.name = code.string(code_field::CustomName);
    } else {
      const bool is_named = number >= 0 && number < std::ssize(builtin_names());
      result.name = is_named ? builtin_names()[number] : fmt::format("builtin {}", number);
    }
    if (const int first = table.scalar<uint8_t>(OptionsType); first != 0) {
      result.options = {first, table.table(operator_field::Options)};
    } else if (const int second = table.scalar<uint8_t>(OptionsType2); second != 0) {
      result.options = {kSecondUnion + second, table.table(Options2)};
    }
    return result;
  }

  Bytes file_;
  Table root_;
  std::vector<Table> codes_;
  std::vector<Table> buffers_;
  Allowance expansion_;
  std::map<std::tuple<const std::byte*, size_t, int, Extents>, Tensor> dense_;
};

}  // namespace

bool looks_like_model(const Bytes& file) { return file.size() >= 8 && file.text().substr(4, 4) == "TFL3"; }

Model read_model(const Bytes& file, const std::string& path) {
  try {
    if (!looks_like_model(file)) fail("it lacks the identifier TFL3 at byte 4");
    return Reader(file).read();
  } catch (const Error& error) {
    refuse_other_kind(file.text(), path, Wanted::Model);
    fail("{} cannot be read as a TFLite model: {}", path, error.what());
  }
}

}  // namespace mlpk::tflite
