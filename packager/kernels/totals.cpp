#include "packager/kernels/totals.h"

#include "packager/kernels/arithmetic.h"

namespace mlpk::kernels {

Totals::Totals(const Simd& simd, ir::Reduction reduction, size_t count, const Dim& terms, Blocking blocking)
    : simd_(simd), reduction_(reduction), blocking_(blocking), totals_(count) {
  kir::Builder& code = simd.kernel().code();
  for (Expr& total : totals_)
    total = code.variable(blocking.name, simd.splat(identity(reduction, simd.dtype())));
  if (reduction != ir::Reduction::Sum || !is_float(simd.dtype()) || terms.upper() <= blocking.longest_plain)
    return;
  parts_ = code.array("earlier_blocks", simd.dtype(), std::ssize(totals_) * PartCount * simd.width(), true);
  terms_ = code.variable("terms", word(0));
}

Dim Totals::position(size_t total, Part part) const {
  return (static_cast<int64_t>(total) * PartCount + part) * simd_.width();
}

void Totals::step(int64_t terms) const {
  if (!parts_) return;
  kir::Builder& code = simd_.kernel().code();
  code.assign(terms_, terms_ + word(terms));
  const Expr is_full = less_equal(word(blocking_.block), terms_);
  code.when(kir::call({DType::Bool}, "MLPK_RARELY", {is_full}), [&] { end_block(); });
}

void Totals::end_block() const {
  if (!parts_) return;
  kir::Builder& code = simd_.kernel().code();
  for (size_t i = 0; i < totals_.size(); ++i) {
    const auto load = [&](Part part) { return simd_.load(parts_, position(i, part)); };
    const Expr before = code.let("before", load(Compensated));
    const Expr term = code.let("term", totals_[i] - load(Excess));
    const Expr after = code.let("after", before + term);
    simd_.store(parts_, position(i, Compensated), after);
    simd_.store(parts_, position(i, Excess), code.let("gained", after - before) - term);
    simd_.store(parts_, position(i, Plain), load(Plain) + totals_[i]);
    code.assign(totals_[i], simd_.number(0));
  }
  code.assign(terms_, word(0));
}

// The compensation turns an infinity into NaN, so the plain sum stands in for that.
const std::vector<Expr>& Totals::finish() const {
  if (!parts_) return totals_;
  kir::Builder& code = simd_.kernel().code();
  for (size_t i = 0; i < totals_.size(); ++i) {
    const auto load = [&](Part part) { return simd_.load(parts_, position(i, part)); };
    const Expr sum = code.let("whole", load(Compensated) + (totals_[i] - load(Excess)));
    const Expr is_finite = operate(
        ir::Fn::Lt, {operate(ir::Fn::Abs, {sum}), simd_.splat(identity(ir::Reduction::Min, simd_.dtype()))});
    code.assign(totals_[i], operate(ir::Fn::Select, {is_finite, sum, load(Plain) + totals_[i]}));
  }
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
