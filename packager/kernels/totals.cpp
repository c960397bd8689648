#include "packager/kernels/totals.h"

#include "packager/kernels/arithmetic.h"

namespace mlpk::kernels {
namespace {

std::vector<Expr> new_totals(const Simd& simd, ir::Reduction reduction, size_t count) {
  std::vector<Expr> totals(count);
  for (Expr& total : totals)
    total = simd.kernel().code().variable("total", simd.splat(identity(reduction, simd.dtype())));
  return totals;
}

}  // namespace

Totals::Totals(const Simd& simd, ir::Reduction reduction, size_t count, const Dim& terms)
    : simd_(simd),
      reduction_(reduction),
      totals_(new_totals(simd, reduction, count)),
      sums_(simd, totals_, reduction == ir::Reduction::Sum ? terms.upper() : 0, LongSums::kReduction) {}

const std::vector<Expr>& Totals::finish() const {
  sums_.finish();
  return totals_;
}

Expr Totals::combined() const {
  kir::Builder& code = simd_.kernel().code();
  Expr all = finish()[0];
  for (size_t i = 1; i < totals_.size(); ++i) all = code.let("all", combine(reduction_, all, totals_[i]));
  return simd_.across_lanes(reduction_, all);
}

Dim rounds_over(const Simd& simd, const Dim& extent, int vectors) {
  return ceil_div(extent.upper(), Dim(int64_t{vectors} * simd.width())) +
         (extent.is_constant() ? 0 : vectors);
}

}  // namespace mlpk::kernels
