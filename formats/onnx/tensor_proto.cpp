#include "formats/onnx/tensor_proto.h"

#include <protozero/pbf_writer.hpp>

#include "formats/base/error.h"
#include "formats/base/lists.h"
#include "formats/onnx/tensor_reader.h"
#include "formats/tensor/text.h"

namespace mlpk::onnx {
namespace {

std::string raw_data(const Tensor& tensor) {
  const int bits = info(tensor.dtype()).bits;
  if (bits >= 8) {
    return {tensor.data<char>(), static_cast<size_t>(tensor.byte_count())};
  }
  std::string packed(packed_byte_count(tensor.dtype(), tensor.size()), '\0');
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const int code = tensor.data<uint8_t>()[i] & ((1 << bits) - 1);
    char& byte = packed[i * bits / 8];
    byte = static_cast<char>(byte | (code << (i * bits % 8)));
  }
  return packed;
}

}  // namespace

NamedTensor parse_tensor_proto(std::span<const std::byte> bytes) {
  const TensorSource source = {Bytes::borrow(bytes.data(), bytes.size())};
  const Initializer read = read_tensor(Message(source.file.text()), source);
  const Tensor& tensor = read.value.tensor;
  if (const auto& table = read.value.strings) {
    const auto strings =
        mapped<std::string>(tensor.to_ints(), [&](int64_t position) { return table->at(position); });
    return {read.name, text_tensor(tensor.shape(), strings)};
  }
  return {read.name, Tensor::from_bytes(tensor.dtype(), tensor.shape(), tensor.data<std::byte>())};
}

std::string serialize_tensor_proto(std::string_view name, const Tensor& tensor) {
  if (tensor.byte_count() > INT32_MAX) fail("{} is too large for a .pb file\n  use .npy", describe(tensor));
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for (const int64_t extent : tensor.shape()) writer.add_int64(kTensorDims, extent);
  writer.add_int32(kTensorDataType, tensor.text() ? kStringType : static_cast<int32_t>(tensor.dtype()));
  if (!name.empty()) writer.add_string(kTensorName, name.data(), name.size());
  if (!tensor.text()) writer.add_bytes(kTensorRawData, raw_data(tensor));
  for (int64_t i = 0; tensor.text() && i < tensor.size(); ++i)
    writer.add_bytes(kTensorStringData, std::string(string_at(tensor, i)));
  return bytes;
}

}  // namespace mlpk::onnx
