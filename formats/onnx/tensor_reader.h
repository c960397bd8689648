// Decodes TensorProto and SparseTensorProto messages.
#pragma once

#include "formats/base/allowance.h"
#include "formats/base/file.h"
#include "formats/onnx/external_data.h"
#include "formats/onnx/message.h"
#include "formats/onnx/model.h"

namespace mlpk::onnx {

// TensorProto's field numbers.
enum TensorField : uint8_t {
  kTensorDims = 1,
  kTensorDataType = 2,
  kTensorSegment = 3,
  kTensorFloatData = 4,
  kTensorInt32Data = 5,
  kTensorStringData = 6,
  kTensorInt64Data = 7,
  kTensorName = 8,
  kTensorRawData = 9,
  kTensorDoubleData = 10,
  kTensorUint64Data = 11,
  kTensorExternalData = 13,
  kTensorDataLocation = 14,
};

struct TensorSource {
  Bytes file;                        // holds the message; tensors may point into it
  ExternalData* external = nullptr;  // null refuses external data
  Allowance* expansion = nullptr;    // for external and sparse tensors, which the message does not bound
};

void check_rank(size_t rank);

Initializer read_tensor(Message message, const TensorSource& source);
Initializer read_sparse_tensor(Message message, const TensorSource& source);

// A file packs the elements of under 8 bits, lowest bits first.
int64_t packed_byte_count(DType dtype, int64_t elements);

}  // namespace mlpk::onnx
