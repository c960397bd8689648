// Between this project's types and tensors and those of the ABI, which are DLPack's.
#pragma once

#include <optional>

#include "formats/tensor/tensor.h"
#include "mlpk/abi.h"

namespace mlpk {

mlpk_dtype to_dlpack(DType dtype);
std::optional<DType> from_dlpack(mlpk_dtype dtype);

// A copy of a dense tensor.
Tensor from_dlpack(const mlpk_tensor& tensor);

}  // namespace mlpk
