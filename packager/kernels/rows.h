// Softmax and normalisation of one row of floats. Each computes the row of its operand once, into scratch
// that stays in the first-level cache, and makes its later passes over that.
#pragma once

#include <functional>

#include "packager/kernels/simd.h"

namespace mlpk::kernels {

class Row {
 public:
  // `index` has all of x's axes but the last. `staging` has room for the row and one vector more, and may be
  // memory that x is computed from, element by element.
  Row(Kernel& kernel, ir::Value x, Index index, Expr staging);

  Index at(const Lanes& lanes) const { return extended(index_, {lanes.first}); }

  using Sink = std::function<void(const Lanes&, const Expr& value)>;
  void softmax(const Sink& sink) const;
  void normalize(const ir::Normalize& op, const Sink& sink) const;

 private:
  // Computes and stages a vector of the operand, with `padding` past the row's end.
  Expr operand(const Lanes& lanes, const Expr& padding) const;
  Expr stage(const Lanes& lanes, const Expr& value) const;
  Expr staged(const Lanes& lanes) const { return simd_.load(staging_, lanes.first); }

  // Folds `add` over the row with `count` independent totals, and gives their combination in every lane.
  Expr total(ir::Reduction reduction, int count,
             const std::function<Expr(const Expr& total, const Lanes&)>& add) const;

  Kernel& kernel_;
  Simd simd_;
  ir::Value x_;
  Index index_;
  Expr staging_;
};

}  // namespace mlpk::kernels
