#include "packager/ir/operands.h"

#include <cmath>

namespace mlpk::ir {
namespace {

// Whether a scale or a zero point suits the panels. It sets the block if the parameter varies with the depth.
bool suits_panels(Value parameter, StoredWeights& weights) {
  const Value stored = weights.stored;
  if (!parameter.is<Constant>() || (parameter.dtype() != DType::F32 && !is_narrow_format(parameter.dtype())))
    return false;
  const int depth = stored.rank() - (weights.transposed ? 1 : 2);
  const int column = stored.rank() - (weights.transposed ? 2 : 1);
  const Ints& blocks = weights.value.as<Dequantize>()->blocks;
  if (blocks[column] != 1) return false;
  if (parameter.type().size() == parameter.dim(column)) return true;
  weights.block = parameter.dim(depth) == 1 ? stored.dim(depth).upper() : blocks[depth];
  Shape counts = stored.shape();
  counts[depth] = ceil_div(counts[depth], weights.block);
  const bool is_single = stored.type().size() == stored.dim(depth) * stored.dim(column);
  return parameter.shape() == counts && weights.block * info(stored.dtype()).bits % 32 == 0 &&
         (is_single || counts[depth] * weights.block == stored.dim(depth));
}

std::optional<StoredWeights> stored_as(Value value, bool transposed) {
  StoredWeights weights{.value = value, .stored = value, .transposed = transposed};
  if (value.rank() < 2) return std::nullopt;
  if (value.is<Constant>()) return weights;
  if (value.dtype() != DType::F32 || !value.is<Cast, Dequantize>()) return std::nullopt;
  weights.stored = value.input(0);
  const DType format = weights.stored.dtype();
  if (!weights.stored.is<Constant>() || !is_narrow_format(format) || is_float(format) != value.is<Cast>() ||
      value.type().size().upper() <= 1)
    return std::nullopt;
  if (is_float(format)) return weights;
  weights.scale = value.input(1);
  if (value.node->inputs.size() > 2) weights.zero = value.input(2);
  const bool suits =
      suits_panels(weights.scale, weights) && (!weights.zero || suits_panels(weights.zero, weights));
  return suits ? std::optional(weights) : std::nullopt;
}

bool is_bfloat(Value value) {
  return value.is<Cast>() && value.dtype() == DType::F32 && value.input(0).dtype() == DType::BF16;
}

bool has_runs(Value left, const StoredWeights& weights) {
  const auto* op = left.as<Dequantize>();
  if (op == nullptr || left.node->inputs.size() > 2 || left.input(0).dtype() != DType::I8 || !weights.scale)
    return false;
  const Dim& depth = left.dim(-1);
  const int64_t run = left.input(1).dim(-1) == 1 ? depth.upper() : op->blocks.back();
  const Value stored = weights.stored;
  return (run == kLongestRun || run == kLongestRun / 2) && floor_mod(depth, run) == 0 &&
         weights.block % run == 0 && element_count(op->blocks) == op->blocks.back() &&
         stored.type().size() == stored.dim(-1) * stored.dim(-2);
}

}  // namespace

bool is_widening(Value value) {
  if (!value.is<Cast>()) return value.is<Dequantize>();
  const DType from = value.input(0).dtype();
  return (is_narrow_format(from) || from == DType::I16) && byte_size(from) < byte_size(value.dtype());
}

std::optional<Affine> affine_of(Value value) {
  if (!value.is<Dequantize>() || !is_bytes(value.input(0).dtype())) return std::nullopt;
  const DType dtype = value.input(0).dtype();
  const std::optional<double> scale = uniform_constant(value.input(1));
  const std::optional<double> zero = value.node->inputs.size() > 2 ? uniform_constant(value.input(2)) : 0;
  if (!scale || !zero) return std::nullopt;
  return usable_affine(*scale, *zero, dtype);
}

std::optional<Affine> usable_affine(double scale, double zero, DType dtype) {
  const bool holds_zero = zero == std::round(zero) && zero >= static_cast<double>(min_value(dtype)) &&
                          zero <= static_cast<double>(max_value(dtype));
  if (!holds_zero || scale <= 0 || !std::isnormal(static_cast<float>(scale))) return std::nullopt;
  return Affine{static_cast<float>(scale), static_cast<int32_t>(zero)};
}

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

bool is_narrow_format(DType dtype) {
  return dtype == DType::F16 || dtype == DType::BF16 || (is_integer(dtype) && info(dtype).bits <= 8);
}

std::optional<StoredWeights> stored_weights(Value operand) {
  const Value matrix = transposed_matrix(operand);
  return matrix ? stored_rows(matrix) : stored_as(operand, false);
}

std::optional<StoredWeights> stored_rows(Value matrix) { return stored_as(matrix, true); }

bool is_depthwise(const Node& node) {
  const auto* conv = node.as<Conv>();
  return conv != nullptr && conv->groups > 1 && node.inputs[1].dim(-2) == 1 &&
         node.inputs[1].dim(-1) == conv->groups;
}

Operands operands_of(const Node& product) {
  // Sums of that many products of differences of bytes fit an i32.
  constexpr int64_t kDeepestBytes = INT32_MAX / (255 * 255);
  const Value left = product.inputs[0];
  const Value right = product.inputs[1];
  if (const std::optional<StoredWeights> weights = stored_weights(right)) {
    const bool in_pairs = is_bfloat(left) && behind_views(left.input(0)).is<Cast>() &&
                          is_bfloat(weights->value) && floor_mod(right.dim(-2), 2) == 0;
    if (in_pairs) return Operands::BFloats;
    return product.is<MatMul>() && has_runs(left, *weights) ? Operands::Blocks : Operands::Plain;
  }
  if (!product.is<MatMul>()) return Operands::Plain;
  if (is_bfloat(left) && is_bfloat(right)) return Operands::BFloats;
  const std::optional<Affine> a = affine_of(left);
  const std::optional<Affine> b = affine_of(right);
  const bool are_bytes =
      a && b && std::isnormal(a->scale * b->scale) && left.dim(-1).upper() <= kDeepestBytes;
  return are_bytes ? Operands::Bytes : Operands::Plain;
}

}  // namespace mlpk::ir
