// ONNX's TensorProto as a file of its own (.pb), which is how ONNX test data is stored.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "formats/tensor/tensor.h"

namespace mlpk::onnx {

struct NamedTensor {
  std::string name;  // may be empty
  Tensor tensor;
};

// Copies the elements out. Throws Error for damaged bytes and external data; the caller adds the
// file's name.
NamedTensor parse_tensor_proto(std::span<const std::byte> bytes);

std::string serialize_tensor_proto(std::string_view name, const Tensor& tensor);

}  // namespace mlpk::onnx
