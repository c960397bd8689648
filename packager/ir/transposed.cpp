#include "packager/ir/transposed.h"

#include <algorithm>

namespace mlpk::ir {

Value transposed_matrix(Value value) {
  constexpr int64_t kLeastSide = 16;
  constexpr int64_t kLeastElements = 16'384;
  if (value.dtype() != DType::F32 || value.rank() < 2 || !to_extents(value.shape())) return {};
  const int64_t rows = value.dim(-2).upper();
  const int64_t columns = value.dim(-1).upper();
  if (std::min(rows, columns) < kLeastSide || value.type().size().upper() < kLeastElements) return {};
  const auto is_matrix = [](Value x, int64_t height, int64_t width) {
    return x.rank() >= 2 && x.dim(-2) == height && x.dim(-1) == width && x.type().size() == height * width;
  };
  if (!is_matrix(value, rows, columns)) return {};
  if (value.is<Reshape>()) value = value.input(0);
  const auto* transpose = value.as<Transpose>();
  const bool swaps = transpose != nullptr && is_matrix(value, rows, columns) &&
                     transpose->permutation.back() == value.rank() - 2;
  return swaps && is_matrix(value.input(0), columns, rows) ? value.input(0) : Value();
}

}  // namespace mlpk::ir
