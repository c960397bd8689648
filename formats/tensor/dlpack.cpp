#include "formats/tensor/dlpack.h"

#include "formats/base/error.h"

namespace mlpk {
namespace {

uint8_t code_of(DType dtype) {
  switch (dtype) {
    case DType::Bool: return MLPK_DTYPE_BOOL;
    case DType::BF16: return MLPK_DTYPE_BFLOAT;
    case DType::F8E4M3FN: return MLPK_DTYPE_FLOAT8_E4M3FN;
    case DType::F8E4M3FNUZ: return MLPK_DTYPE_FLOAT8_E4M3FNUZ;
    case DType::F8E5M2: return MLPK_DTYPE_FLOAT8_E5M2;
    case DType::F8E5M2FNUZ: return MLPK_DTYPE_FLOAT8_E5M2FNUZ;
    case DType::F8E8M0: return MLPK_DTYPE_FLOAT8_E8M0FNU;
    case DType::F4E2M1: return MLPK_DTYPE_FLOAT4_E2M1FN;
    default: break;
  }
  if (is_float(dtype)) return MLPK_DTYPE_FLOAT;
  return is_signed(dtype) ? MLPK_DTYPE_INT : MLPK_DTYPE_UINT;
}

}  // namespace

mlpk_dtype to_dlpack(DType dtype) {
  return {code_of(dtype), static_cast<uint8_t>(dtype == DType::Bool ? 8 : info(dtype).bits), 1};
}

std::optional<DType> from_dlpack(mlpk_dtype dtype) {
  for (const DTypeInfo& candidate : all_dtypes()) {
    const mlpk_dtype other = to_dlpack(candidate.dtype);
    if (other.code == dtype.code && other.bits == dtype.bits && dtype.lanes == 1) return candidate.dtype;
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
