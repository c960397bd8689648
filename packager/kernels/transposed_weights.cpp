#include "packager/kernels/transposed_weights.h"

#include <algorithm>

#include "formats/base/checked.h"
#include "packager/ir/transposed.h"

namespace mlpk::kernels {

ir::Value transposed_weights(const Kernel& kernel, ir::Value operand) {
  const ir::Value source = ir::transposed_matrix(operand);
  if (!source || !source.is<ir::Constant>()) return {};
  for (; operand != source; operand = operand.input(0)) {
    if (kernel.is_in_memory(operand)) return {};
  }
  return source;
}

Tensor pack_transposed(const Tensor& matrix, int panel) {
  const int64_t columns = matrix.shape()[matrix.rank() - 2];
  const int64_t depth = matrix.shape().back();
  Tensor packed = Tensor::zeros(DType::F32, {1, ceil_div(columns, panel), depth, panel});
  for (int64_t column = 0; column < columns; column += panel) {
    const uint32_t* from = matrix.data<uint32_t>() + column * depth;
    uint32_t* to = packed.mutable_data<uint32_t>() + column * depth;
    const int64_t count = std::min<int64_t>(panel, columns - column);
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t j = 0; j < count; ++j) to[k * panel + j] = from[j * depth + k];
    }
  }
  return packed;
}

}  // namespace mlpk::kernels
