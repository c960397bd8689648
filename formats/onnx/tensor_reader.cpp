#include "formats/onnx/tensor_reader.h"

#include <cstring>
#include <numeric>

#include "formats/base/error.h"
#include "formats/base/model_limits.h"
#include "formats/base/suggest.h"
#include "formats/tensor/packed_integers.h"

namespace mlpk::onnx {
namespace {

struct TensorFields {
  std::string name;
  Extents dims;
  int64_t data_type = 0;
  std::optional<std::string_view> raw;
  std::string reals;  // the bytes of float_data or double_data
  std::vector<int64_t> integers;
  std::vector<std::string> strings;
  std::map<std::string, std::string> external;
  bool is_external = false;
};

TensorFields read_fields(Message message) {
  TensorFields fields;
  while (message.next()) {
    switch (message.field()) {
      case kTensorDims: message.append_integers(fields.dims); break;
      case kTensorDataType: fields.data_type = message.integer(); break;
      case kTensorSegment: fail("it has a tensor that is stored in segments");
      case kTensorFloatData: message.append_fixed(sizeof(float), fields.reals); break;
      case kTensorDoubleData: message.append_fixed(sizeof(double), fields.reals); break;
      case kTensorInt32Data:
      case kTensorInt64Data:
      case kTensorUint64Data: message.append_integers(fields.integers); break;
      case kTensorStringData: fields.strings.push_back(message.text()); break;
      case kTensorName: fields.name = message.text(); break;
      case kTensorRawData: fields.raw = message.bytes(); break;
      case kTensorExternalData: read_entry(message.message(), fields.external); break;
      case kTensorDataLocation: fields.is_external = message.integer() == 1; break;
      default: break;
    }
  }
  return fields;
}

uint64_t external_number(const TensorFields& fields, const std::string& key, uint64_t fallback) {
  const auto entry = fields.external.find(key);
  if (entry == fields.external.end()) return fallback;
  if (const auto number = parse_all<uint64_t>(entry->second)) return *number;
  fail("the {} of its external data is {}, which is no count of bytes", key, quote(entry->second));
}

// The elements as raw_data would hold them, wherever the message has them.
Bytes stored_bytes(TensorFields& fields, DType dtype, int64_t expected, const TensorSource& source) {
  if (fields.is_external) {
    if (source.external == nullptr) fail("its elements are in another file");
    const uint64_t length = external_number(fields, "length", 0);
    const int64_t earlier_files = source.external->size();
    Bytes bytes = source.external->read(fields.external["location"], external_number(fields, "offset", 0),
                                        length == 0 ? expected : length);
    source.expansion->grow(source.external->size() - earlier_files);
    source.expansion->spend(static_cast<double>(bytes.size()));
    return bytes;
  }
  if (fields.raw && !fields.raw->empty()) {
    return source.file.slice(fields.raw->data() - source.file.text().data(), fields.raw->size());
  }
  if (dtype == DType::F32 || dtype == DType::F64) return Bytes(std::move(fields.reals));

  std::string bytes;
  for (const int64_t& integer : fields.integers) {
    bytes.append(reinterpret_cast<const char*>(&integer), byte_size(dtype));
  }
  return Bytes(std::move(bytes));
}

Literal decode_strings(TensorFields& fields, int64_t count) {
  if (std::ssize(fields.strings) != count) {
    fail("its shape needs {} strings, but it has {}", count, fields.strings.size());
  }
  Tensor positions = Tensor::zeros(DType::I64, fields.dims);
  std::iota(positions.mutable_data<int64_t>(), positions.mutable_data<int64_t>() + count, 0);
  return {positions, std::move(fields.strings)};
}

Literal decode(TensorFields& fields, const TensorSource& source) {
  check_rank(fields.dims.size());
  const int64_t count = element_count(fields.dims);
  if (fields.data_type == kStringType) return decode_strings(fields, count);
  const std::optional<DType> dtype = dtype_from_number(fields.data_type);
  if (!dtype) fail("its elements are {}, which is not supported", element_type_name(fields.data_type));

  const int64_t expected = packed_byte_count(*dtype, count);
  if (expected == 0 && fields.is_external) return {Tensor::zeros(*dtype, fields.dims)};
  const Bytes bytes = stored_bytes(fields, *dtype, expected, source);
  if (static_cast<int64_t>(bytes.size()) != expected) {
    fail("{} needs {} bytes, but it has {}", describe(*dtype, fields.dims), expected, bytes.size());
  }
  if (const int bits = info(*dtype).bits; bits < 8 || *dtype == DType::Bool)
    return {unpack_bits(bytes.data(), bits, *dtype, fields.dims)};
  if (count == 0) return {Tensor::zeros(*dtype, fields.dims)};
  return {Tensor(*dtype, fields.dims, bytes.shared())};
}

// The row-major position of element `i`, whose index is either that or one coordinate for each axis.
int64_t sparse_position(const Tensor& indices, int64_t i, const Tensor& dense) {
  const Extents extents = indices.rank() == 1 ? Extents{dense.size()} : dense.shape();
  int64_t position = 0;
  for (int64_t axis = 0; axis < std::ssize(extents); ++axis) {
    const int64_t index = indices.as_int(i * std::ssize(extents) + axis);
    if (index < 0 || index >= extents[axis]) fail("a sparse {} has the index {}", describe(dense), index);
    position = position * extents[axis] + index;
  }
  return position;
}

}  // namespace

int64_t packed_byte_count(DType dtype, int64_t elements) {
  if (info(dtype).bits >= 8) return elements * byte_size(dtype);
  return (elements * info(dtype).bits + 7) / 8;
}

void check_rank(size_t rank) {
  if (rank > model_limits::kRank) fail("a shape has {} axes, and the limit is {}", rank, model_limits::kRank);
}

Initializer read_tensor(Message message, const TensorSource& source) {
  TensorFields fields = read_fields(message);
  try {
    return {fields.name, decode(fields, source)};
  } catch (const Error& error) {
    if (fields.name.empty()) throw;
    fail("tensor {}: {}", quote(fields.name), error.what());
  }
}

Initializer read_sparse_tensor(Message message, const TensorSource& source) {
  Initializer values;
  Tensor indices;
  Extents dims;
  while (message.next()) {
    if (message.field() == 1) values = read_tensor(message.message(), source);
    if (message.field() == 2) indices = read_tensor(message.message(), source).value.tensor;
    if (message.field() == 3) message.append_integers(dims);
  }
  const Tensor& elements = values.value.tensor;
  const int64_t count = elements.size();
  const int64_t width = byte_size(elements.dtype());
  if (values.value.strings) fail("the sparse tensor {} holds strings", quote(values.name));
  if (indices.shape() != Extents{count} && indices.shape() != Extents{count, std::ssize(dims)}) {
    fail("the sparse tensor {} has {} values, but the indices {}", quote(values.name), count,
         describe(indices));
  }
  check_rank(dims.size());
  source.expansion->spend(static_cast<double>(element_count(dims) * width));
  Tensor dense = Tensor::zeros(elements.dtype(), dims);
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(dense.mutable_data<std::byte>() + sparse_position(indices, i, dense) * width,
                elements.data<std::byte>() + i * width, width);
  }
  return {values.name, {dense}};
}

}  // namespace mlpk::onnx
