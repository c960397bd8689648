// Elements of under 8 bits, and booleans, as model files store them.
#pragma once

#include <algorithm>

#include "formats/tensor/tensor.h"

namespace mlpk {

// One element to a byte. The first is in the lowest bits of `packed`, which must hold them all. A boolean
// is true for any bits but zeros.
inline Tensor unpack_bits(const std::byte* packed, int bits, DType dtype, Extents shape) {
  Tensor tensor = Tensor::zeros(dtype, std::move(shape));
  const int sign = is_signed(dtype) ? 1 << (bits - 1) : 0;
  auto* elements = tensor.mutable_data<int8_t>();
  const auto count = static_cast<uint64_t>(tensor.size());
  for (uint64_t i = 0; i < count; ++i) {
    const int code = (std::to_integer<int>(packed[i * bits / 8]) >> (i * bits % 8)) & ((1 << bits) - 1);
    elements[i] = static_cast<int8_t>(dtype == DType::Bool ? std::min(code, 1) : (code ^ sign) - sign);
  }
  return tensor;
}

}  // namespace mlpk
