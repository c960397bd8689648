// NumPy's .npy format, versions 1 to 3.
#pragma once

#include <string>

#include "formats/base/file.h"
#include "formats/tensor/tensor.h"

namespace mlpk {

struct StoredTensor {
  std::string name;  // empty where the file gives none
  Tensor tensor;
  // NumPy stores the types that it lacks (bfloat16, the 8-bit floats, ...) as bare one- or two-byte records.
  // Such a tensor is read as unsigned integers, and with_dtype() gives it its meaning.
  bool untyped = false;
};

bool looks_like_npy(const Bytes& bytes);

// Takes either byte order, and C or Fortran order. Where it can, the tensor points into `bytes`.
StoredTensor read_npy(const Bytes& bytes, const std::string& origin);

// The tensor as `dtype` if it is untyped and could be that; otherwise the tensor as it is.
Tensor with_dtype(const StoredTensor& stored, DType dtype);

Chunks write_npy(const Tensor& tensor);

// The tensor's own bytes, which the result keeps alive.
Bytes bytes_of(const Tensor& tensor);

}  // namespace mlpk
