#include "packager/eval/linear.h"

#include <algorithm>
#include <array>
#include <functional>

namespace mlpk::eval {
namespace {

const Tensor& tensor(ir::Value constant) { return constant.as<ir::Constant>()->value; }

// Widens what `select` takes from the rows of the stored matrix, and of each parameter that has rows.
Tensor widened(const ir::StoredWeights& weights, const std::function<Tensor(const Tensor&)>& select) {
  std::vector<Tensor> parts = {select(tensor(weights.stored))};
  if (!weights.is_narrow()) return parts[0];
  const Extents shape = parts[0].shape();
  if (!weights.scale) return compute(ir::Cast{}, {parts, {}, DType::F32, shape});
  for (const ir::Value parameter : {weights.scale, weights.zero}) {
    if (!parameter) continue;
    Extents common(shape.size(), 1);
    common.back() = parameter.dim(1).upper();
    parts.push_back(parameter.dim(0) == 1 ? tensor(parameter).reshaped(common) : select(tensor(parameter)));
  }
  ir::Ints blocks(shape.size(), 1);
  blocks.back() = weights.value.as<ir::Dequantize>()->blocks[1];
  return compute(ir::Dequantize{blocks}, {parts, {}, DType::F32, shape});
}

Tensor product(const ir::StoredWeights& weights, const Call& call) {
  constexpr int64_t kColumns = 384;
  std::vector<Tensor> parts;
  const int64_t columns = call.shape.back();
  for (int64_t first = 0; first < columns; first += kColumns) {
    Extents shape = call.shape;
    const int64_t count = shape.back() = std::min(kColumns, columns - first);
    const Tensor rows = widened(weights, [&](const Tensor& all) {
      const int64_t length = all.shape()[1];
      return Tensor::from_bytes(all.dtype(), {count, length},
                                all.data<std::byte>() + first * length * byte_size(all.dtype()));
    });
    Extents matrix = rows.shape();
    matrix.insert(matrix.begin(), shape.size() - 2, 1);
    const std::array operands = {call.inputs[0], rows.reshaped(matrix)};
    parts.push_back(compute(ir::MatMul{}, {operands, {}, call.dtype, shape}, /*transposed=*/true));
  }
  return compute(ir::Concat{parts[0].rank() - 1}, {parts, {}, call.dtype, call.shape});
}

}  // namespace

std::optional<ir::StoredWeights> weights_in_place(const ir::Node& node) {
  ir::Value matrix;
  if (const auto* gather = node.as<ir::Gather>()) {
    const ir::Shape& shape = node.types[0].shape;
    const bool takes_rows = gather->follows == ir::Axes{ir::kIndexed, static_cast<int>(shape.size()) - 1} &&
                            !shape.empty() && shape.back() == node.inputs[0].dim(1) &&
                            node.inputs[1].dim(-1) == 1;
    if (takes_rows) matrix = node.inputs[0];
  } else if (node.is<ir::MatMul>()) {
    matrix = node.inputs[1];
    const bool adds_axes =
        matrix.is<ir::Reshape>() && matrix.input(0).shape() == ir::Shape{matrix.dim(-2), matrix.dim(-1)};
    if (adds_axes) matrix = matrix.input(0);
    matrix = matrix.is<ir::Transpose>() && matrix.rank() == 2 ? matrix.input(0) : ir::Value();
  }
  return matrix && matrix.type().size() != 0 ? ir::stored_rows(matrix) : std::nullopt;
}

Tensor compute_in_place(const ir::Node& node, const ir::StoredWeights& weights, const Call& call) {
  if (element_count(call.shape) == 0) return call.zeros();
  if (node.is<ir::MatMul>()) return product(weights, call);
  return widened(weights, [&](const Tensor& all) {
    Extents shape = call.shape;
    shape.back() = all.shape()[1];
    return compute(*node.as<ir::Gather>(), {std::array{all, call.inputs[0]}, {}, all.dtype(), shape});
  });
}

}  // namespace mlpk::eval
