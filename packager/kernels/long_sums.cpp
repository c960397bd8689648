#include "packager/kernels/long_sums.h"

#include "packager/kernels/arithmetic.h"

namespace mlpk::kernels {

LongSums::LongSums(const Simd& simd, std::vector<Expr> totals, int64_t terms, Blocking blocking)
    : simd_(simd), block_(blocking.block) {
  if (!is_float(simd.dtype()) || terms <= blocking.longest_plain) return;
  totals_ = std::move(totals);
  kir::Builder& code = simd.kernel().code();
  parts_ = code.array("earlier_blocks", simd.dtype(), std::ssize(totals_) * PartCount * simd.width(), true);
  terms_ = code.variable("terms", kir::integer(DType::I32, 0));
}

Dim LongSums::position(size_t total, Part part) const {
  return (static_cast<int64_t>(total) * PartCount + part) * simd_.width();
}

void LongSums::step(int64_t terms) const {
  if (totals_.empty()) return;
  kir::Builder& code = simd_.kernel().code();
  code.assign(terms_, terms_ + kir::integer(DType::I32, terms));
  const Expr is_full = less_equal(kir::integer(DType::I32, block_), terms_);
  code.when(kir::call({DType::Bool}, "MLPK_RARELY", {is_full}), [&] { end_block(); });
}

void LongSums::end_block() const {
  if (totals_.empty()) return;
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
  code.assign(terms_, kir::integer(DType::I32, 0));
}

// The compensation turns an infinity into NaN, so the plain sum stands in for that.
void LongSums::finish() const {
  kir::Builder& code = simd_.kernel().code();
  for (size_t i = 0; i < totals_.size(); ++i) {
    const auto load = [&](Part part) { return simd_.load(parts_, position(i, part)); };
    const Expr sum = code.let("whole", load(Compensated) + (totals_[i] - load(Excess)));
    const Expr is_finite = operate(
        ir::Fn::Lt, {operate(ir::Fn::Abs, {sum}), simd_.splat(identity(ir::Reduction::Min, simd_.dtype()))});
    code.assign(totals_[i], operate(ir::Fn::Select, {is_finite, sum, load(Plain) + totals_[i]}));
  }
}

}  // namespace mlpk::kernels
