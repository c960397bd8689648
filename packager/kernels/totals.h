// Running totals that are independent, which hides the latency of combining.
#pragma once

#include <vector>

#include "packager/kernels/long_sums.h"

namespace mlpk::kernels {

class Totals {
 public:
  // Each is to get at most `terms` terms.
  Totals(const Simd& simd, ir::Reduction reduction, size_t count, const Dim& terms);

  // For the caller to combine terms into. It calls step() after each round in which they have got up to
  // `terms` more.
  const Expr& operator[](size_t position) const { return totals_[position]; }
  void step(int64_t terms = 1) const { sums_.step(terms); }

  // One of these ends the reduction.
  const std::vector<Expr>& finish() const;
  Expr combined() const;  // all lanes of all totals, in every lane

 private:
  const Simd& simd_;
  ir::Reduction reduction_;
  std::vector<Expr> totals_;
  LongSums sums_;
};

// The rounds that Simd::over() takes for this extent.
Dim rounds_over(const Simd& simd, const Dim& extent, int vectors);

}  // namespace mlpk::kernels
