// Softmax and normalisation over the last axis. Each computes a row of its operand once, into scratch that
// stays in the first-level cache, and makes its later passes over that.
#include "packager/kernels/arithmetic.h"
#include "packager/kernels/generators.h"
#include "packager/kernels/simd.h"

namespace mlpk::kernels {
namespace {

using ir::Reduction;

class Rows {
 public:
  explicit Rows(Kernel& kernel)
      : kernel_(kernel),
        simd_(kernel, DType::F32),
        x_(kernel.anchor().inputs[0]),
        length_(x_.dim(-1)),
        row_(kernel.scratch("row", DType::F32, length_ + kernel.width())) {}

  const Simd& simd() const { return simd_; }
  Expr length() const { return splat(kir::cast(DType::F32, length_)); }

  void each(int64_t cost, const std::function<void()>& body) {
    const Dim work = x_.type().size() * (cost + fused_cost(kernel_.call()));
    kernel_.tasks(std::span(x_.shape()).first(x_.rank() - 1), work, [&](const Index& index) {
      index_ = index;
      body();
    });
  }

  Expr operand(const Lanes& lanes) const { return kernel_.vector(x_, at(lanes), lanes); }
  Expr staged(const Lanes& lanes) const { return simd_.load(row_, lanes.first); }

  Expr stage(const Lanes& lanes, const Expr& value) const {
    Expr kept = kernel_.code().let("v", value);
    simd_.store(row_, lanes.first, kept);
    return kept;
  }

  // Folds `add` over the row with `count` independent totals, and gives their combination in every lane.
  Expr total(Reduction reduction, int count,
             const std::function<Expr(const Expr& total, const Lanes&)>& add) const {
    kir::Builder& code = kernel_.code();
    std::vector<Expr> totals(count);
    for (Expr& total : totals) total = code.variable("total", splat(identity(reduction, DType::F32)));
    simd_.over(length_, count, [&](const Block& block) {
      for (size_t v = 0; v < block.size(); ++v) code.assign(totals[v], add(totals[v], block[v]));
    });
    Expr all = totals[0];
    for (int v = 1; v < count; ++v) all = code.let("total", combine(reduction, all, totals[v]));
    return simd_.across(reduction, all);
  }

  void finish(const std::function<Expr(const Lanes&)>& value) const {
    simd_.over(length_, 1,
               [&](const Block& block) { kernel_.finish(at(block[0]), block[0], value(block[0])); });
  }

 private:
  Index at(const Lanes& lanes) const {
    Index index = index_;
    index.push_back(lanes.first);
    return index;
  }

  Kernel& kernel_;
  Simd simd_;
  ir::Value x_;
  Dim length_;
  Expr row_;
  Index index_;
};

}  // namespace

void softmax(Kernel& kernel) {
  Rows rows(kernel);
  const Simd& simd = rows.simd();
  rows.each(kCostlyFunction + 4, [&] {
    // A NaN may be missed here. It reaches every result through the sum.
    const Expr lowest = splat(identity(Reduction::Max, DType::F32));
    const Expr largest = rows.total(Reduction::Max, 1, [&](const Expr& total, const Lanes& lanes) {
      return kir::call(kir::kVector, "mlpk_vat_least",
                       {total, rows.stage(lanes, simd.masked(lanes, rows.operand(lanes), lowest))});
    });
    const Expr sum = rows.total(Reduction::Sum, 1, [&](const Expr& total, const Lanes& lanes) {
      return total +
             rows.stage(lanes, kir::call(kir::kVector, "mlpk_vexp_bounded", {rows.staged(lanes) - largest}));
    });
    const Expr scale = kernel.code().let("scale", simd.number(1) / sum);
    rows.finish([&](const Lanes& lanes) { return rows.staged(lanes) * scale; });
  });
}

void normalize(Kernel& kernel) {
  kir::Builder& code = kernel.code();
  const ir::Normalize& op = *kernel.anchor().as<ir::Normalize>();
  Rows rows(kernel);
  const Simd& simd = rows.simd();
  rows.each(6, [&] {
    const Expr zero = simd.number(0);
    const auto operand = [&](const Lanes& lanes) {
      return rows.stage(lanes, simd.masked(lanes, rows.operand(lanes), zero));
    };
    Expr mean;
    if (op.center) {
      const Expr sum = rows.total(
          Reduction::Sum, 2, [&](const Expr& total, const Lanes& lanes) { return total + operand(lanes); });
      mean = code.let("mean", sum / rows.length());
    }
    const auto centered = [&](const Lanes& lanes) {
      return op.center ? rows.staged(lanes) - mean : rows.staged(lanes);
    };
    const Expr squares = rows.total(Reduction::Sum, 4, [&](const Expr& total, const Lanes& lanes) {
      const Expr c = code.let("c", op.center ? simd.masked(lanes, centered(lanes), zero) : operand(lanes));
      return simd.fma(c, c, total);
    });
    const Expr root = operate(ir::Fn::Sqrt, {squares / rows.length() + simd.number(op.epsilon)});
    const Expr scale = code.let("scale", simd.number(1) / root);
    rows.finish([&](const Lanes& lanes) { return centered(lanes) * scale; });
  });
}

}  // namespace mlpk::kernels
