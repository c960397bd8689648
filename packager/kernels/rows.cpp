#include "packager/kernels/rows.h"

#include "packager/kernels/arithmetic.h"
#include "packager/kernels/generators.h"
#include "packager/kernels/totals.h"

namespace mlpk::kernels {
namespace {

using ir::Reduction;

void each_row(Kernel& kernel, int64_t cost, const std::function<void(const Row&, const Row::Sink&)>& body) {
  const ir::Value x = kernel.anchor().inputs[0];
  const Expr staging = kernel.scratch("row", DType::F32, x.dim(-1) + kernel.width());
  kernel.tasks(
      std::span(x.shape()).first(x.rank() - 1), x.type().size() * (cost + fused_cost(kernel.call())),
      [&](const Index& index) {
        const Row row(kernel, x, index, staging);
        body(row, [&](const Lanes& lanes, const Expr& value) { kernel.finish(row.at(lanes), lanes, value); });
      });
}

}  // namespace

Row::Row(Kernel& kernel, ir::Value x, Index index, Expr staging)
    : kernel_(kernel),
      simd_(kernel, DType::F32),
      x_(x),
      index_(std::move(index)),
      staging_(std::move(staging)) {}

Expr Row::stage(const Lanes& lanes, const Expr& value) const {
  Expr kept = kernel_.code().let("v", value);
  simd_.store(staging_, lanes.first, kept);
  return kept;
}

Expr Row::operand(const Lanes& lanes, const Expr& padding) const {
  return stage(lanes, simd_.masked(lanes, kernel_.vector(x_, at(lanes), lanes), padding));
}

Expr Row::total(Reduction reduction, int count,
                const std::function<Expr(const Expr&, const Lanes&)>& add) const {
  const Totals totals(simd_, reduction, count, rounds_over(simd_, x_.dim(-1), count));
  simd_.over(x_.dim(-1), count, [&](const Block& block) {
    for (size_t v = 0; v < block.size(); ++v) kernel_.code().assign(totals[v], add(totals[v], block[v]));
    totals.step();
  });
  return totals.combined();
}

void Row::softmax(const Sink& sink) const {
  // A NaN may be missed here. It reaches every result through the sum.
  const Expr lowest = splat(identity(Reduction::Max, DType::F32));
  const Expr largest = total(Reduction::Max, 1, [&](const Expr& total, const Lanes& lanes) {
    return kir::call(kir::kVector, "mlpk_vat_least", {total, operand(lanes, lowest)});
  });
  const Expr sum = total(Reduction::Sum, 1, [&](const Expr& total, const Lanes& lanes) {
    return total + stage(lanes, kir::call(kir::kVector, "mlpk_vexp_bounded", {staged(lanes) - largest}));
  });
  const Expr scale = kernel_.code().let("scale", simd_.number(1) / sum);
  simd_.over(x_.dim(-1), 1, [&](const Block& block) { sink(block[0], staged(block[0]) * scale); });
}

void Row::normalize(const ir::Normalize& op, const Sink& sink) const {
  kir::Builder& code = kernel_.code();
  const Expr zero = simd_.number(0);
  const Expr length = splat(kir::cast(DType::F32, x_.dim(-1)));
  Expr mean;
  if (op.center) {
    const Expr sum = total(Reduction::Sum, 2, [&](const Expr& total, const Lanes& lanes) {
      return total + operand(lanes, zero);
    });
    mean = code.let("mean", sum / length);
  }
  const auto centered = [&](const Lanes& lanes) { return op.center ? staged(lanes) - mean : staged(lanes); };
  const Expr squares = total(Reduction::Sum, 4, [&](const Expr& total, const Lanes& lanes) {
    const Expr c =
        code.let("c", op.center ? simd_.masked(lanes, centered(lanes), zero) : operand(lanes, zero));
    return simd_.fma(c, c, total);
  });
  const Expr scale = code.let(
      "scale", simd_.number(1) / operate(ir::Fn::Sqrt, {squares / length + simd_.number(op.epsilon)}));
  simd_.over(x_.dim(-1), 1, [&](const Block& block) { sink(block[0], centered(block[0]) * scale); });
}

void softmax(Kernel& kernel) {
  each_row(kernel, kCostlyFunction + 4, [](const Row& row, const Row::Sink& sink) { row.softmax(sink); });
}

void normalize(Kernel& kernel) {
  each_row(kernel, 6, [&](const Row& row, const Row::Sink& sink) {
    row.normalize(*kernel.anchor().as<ir::Normalize>(), sink);
  });
}

}  // namespace mlpk::kernels
