// Products whose operands go through a float tile two to a lane, as one instruction multiplies them:
// bfloat16, or bytes less their zero points as 16-bit integers. A step of the tile is then two of the depth.
#pragma once

#include "packager/ir/operands.h"
#include "packager/kernels/simd.h"

namespace mlpk::kernels {

// What the kernel multiplies for this MatMul or Conv. plan/reading.h has given it the operands so.
ir::Operands operands_of(const Kernel& kernel, const ir::Node& product);

// The dense bfloat16 behind a left operand, as a tensor of pairs along its last axis.
Strided pairs_in_memory(Kernel& kernel, ir::Value operand);

class Pairing {
 public:
  Pairing() = default;  // none
  Pairing(Kernel& kernel, const ir::Node& product);

  explicit operator bool() const { return !function_.empty(); }
  Dim steps(const Dim& depth) const { return *this ? ceil_div(depth, 2) : depth; }

  Expr multiply_add(const Simd& simd, const Expr& a, const Expr& b, const Expr& sum) const;
  bool has_exact_sums() const { return scale_.has_value(); }
  Expr result(const Expr& sum) const;  // of an exact sum
  // It then takes a second register for each pair.
  bool is_emulated() const { return function_ == "mlpk_vdot_bf16"; }

  // An operand's elements in the low halves of the lanes, and zeros in the lanes that do not count.
  static Expr halves(Kernel& kernel, ir::Value operand, const Index& index, const Lanes& lanes);

  // A vector of an operand's steps from `first` on, with zeros past its depth. `index` is of a position in
  // the depth.
  Expr along(Kernel& kernel, ir::Value operand, const Dim& depth, const Dim& first,
             const std::function<Index(const Dim&)>& index) const;

  // Gives the steps of `count` rows of a left operand, in scratch that has `stride` for each.
  static Dim stride(const Kernel& kernel, const Dim& steps) {
    return ceil_div(steps, kernel.width()) * kernel.width();
  }
  void stage(Kernel& kernel, ir::Value operand, const Expr& scratch, const Dim& count,
             const std::function<Index(const Dim& row)>& index) const;

 private:
  std::string function_;
  std::optional<float> scale_;  // of sums of integers
};

}  // namespace mlpk::kernels
