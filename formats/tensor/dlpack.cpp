#include "formats/tensor/dlpack.h"

#include "formats/base/error.h"

namespace mlpk {

mlpk_dtype to_dlpack(DType dtype) {
  return {info(dtype).dlpack_code, static_cast<uint8_t>(info(dtype).bits), 1};
}

std::optional<DType> from_dlpack(mlpk_dtype dtype) {
  for (const DTypeInfo& candidate : all_dtypes()) {
    if (candidate.dlpack_code == dtype.code && candidate.bits == dtype.bits && dtype.lanes == 1)
      return candidate.dtype;
  }
  return std::nullopt;
}

Tensor from_dlpack(const mlpk_tensor& tensor) {
  const std::optional<DType> dtype = from_dlpack(tensor.dtype);
  if (!dtype) fail("DLPack type {} of {} bits is not supported", tensor.dtype.code, tensor.dtype.bits);
  return Tensor::from_bytes(*dtype, Extents(tensor.shape, tensor.shape + tensor.ndim),
                            static_cast<const char*>(tensor.data) + tensor.byte_offset);
}

}  // namespace mlpk
