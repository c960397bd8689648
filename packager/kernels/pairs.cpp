#include "packager/kernels/pairs.h"

#include "packager/kernels/arithmetic.h"
#include "packager/kernels/integer_vectors.h"

namespace mlpk::kernels {

ir::Operands operands_of(const Kernel& kernel, const ir::Node& product) {
  return kernel.is_small() ? ir::Operands::Plain : ir::operands_of(product);
}

Strided pairs_in_memory(Kernel& kernel, ir::Value operand) {
  ir::Shape shape = operand.shape();
  shape.back() = floor_div(shape.back(), 2);
  const Expr halves = kernel.memory(operand.input(0)).pointer;
  const Expr pairs = kir::call({DType::F32, kir::Type::Form::ConstPointer}, "mlpk_as_pairs", {halves});
  return {pairs, ir::dense_strides(shape)};
}

Pairing::Pairing(Kernel& kernel, const ir::Node& product) {
  const target::Variant& variant = kernel.settings().variant;
  const ir::Operands operands = operands_of(kernel, product);
  if (operands == ir::Operands::BFloats)
    function_ = variant.bfloat_dot ? "mlpk_vdot_bf16_fused" : "mlpk_vdot_bf16";
  if (operands == ir::Operands::Bytes) {
    function_ = variant.byte_dot == target::ByteDot::Unsigned ? "mlpk_vdot_i16_fused" : "mlpk_vdot_i16";
    scale_ = affine_of(product.inputs[0]).value().scale * affine_of(product.inputs[1]).value().scale;
  }
  if (*this) kernel.include("mlpk_pairs.h");
}

Expr Pairing::multiply_add(const Simd& simd, const Expr& a, const Expr& b, const Expr& sum) const {
  return *this ? kir::call(kir::kVector, function_, {a, b, sum}) : simd.fma(a, b, sum);
}

Expr Pairing::result(const Expr& sum) const {
  return convert(retyped(sum, DType::I32), DType::F32) * splat(kir::number(DType::F32, scale_.value()));
}

Expr Pairing::halves(Kernel& kernel, ir::Value operand, const Index& index, const Lanes& lanes) {
  const Simd words(kernel, DType::I32);
  const Expr result = kernel.code().variable("halves", words.number(0));
  kernel.code().when(less(Expr(Dim(0)), lanes.count), [&] {
    Expr value = retyped(kernel.vector(operand.input(0), index, lanes), DType::I32);
    if (const std::optional<ir::Affine> affine = affine_of(operand))
      value = value - words.number(affine->zero);
    kernel.code().assign(result, words.masked(lanes, value, words.number(0)));
  });
  return result;
}

Expr Pairing::along(Kernel& kernel, ir::Value operand, const Dim& depth, const Dim& first,
                    const std::function<Index(const Dim&)>& index) const {
  const int width = kernel.width();
  const auto lanes_from = [&](const Dim& position) {
    const bool is_whole = floor_mod(depth, *this ? 2 * width : width) == 0;
    return kernel.lanes(position, is_whole ? Dim(width) : ir::max(ir::min(depth - position, width), 0),
                        depth + width);
  };
  if (!*this) {
    const Lanes lanes = lanes_from(first);
    const Simd simd(kernel, DType::F32);
    return simd.masked(lanes, kernel.vector(operand, index(lanes.first), lanes), simd.number(0));
  }
  std::vector<Expr> parts;
  for (const int start : {0, width}) {
    const Lanes lanes = lanes_from(2 * first + start);
    parts.push_back(halves(kernel, operand, index(lanes.first), lanes));
  }
  return kernel.code().let("pairs", kir::call(kir::kVector, "mlpk_vpair_neighbours", parts));
}

void Pairing::stage(Kernel& kernel, ir::Value operand, const Expr& scratch, const Dim& count,
                    const std::function<Index(const Dim& row)>& index) const {
  const Dim& depth = operand.dim(-1);
  kernel.code().loop("row", count, [&](const Dim& row) {
    Index at = index(row);
    kernel.code().loop("k", 0, steps(depth), kernel.width(), [&](const Dim& k) {
      const Expr value = along(kernel, operand, depth, k, [&](const Dim& position) {
        at.back() = position;
        return at;
      });
      Simd(kernel, DType::F32).store(scratch, row * stride(kernel, steps(depth)) + k, value);
    });
  });
}

}  // namespace mlpk::kernels
