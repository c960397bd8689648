// Kernels in which each step depends on those before it: ArgReduce, Scan and Compact.
#include "packager/kernels/arithmetic.h"
#include "packager/kernels/generators.h"
#include "packager/kernels/totals.h"

namespace mlpk::kernels {
namespace {

using ir::Fn;

constexpr int64_t kLongAxis = 128;

// Whether x takes the place of the best so far.
Expr is_better(const ir::ArgReduce& op, const Expr& x, const Expr& best) {
  const std::vector<Expr> x_is_behind = op.largest ? std::vector{x, best} : std::vector{best, x};
  const Expr ahead = negation(operate(op.last ? Fn::Lt : Fn::Le, x_is_behind));
  if (!is_float(x.dtype())) return ahead;
  // A NaN on either side counts as ahead so far, but only a later NaN can displace one.
  return both(ahead, op.last ? either(equal(best, best), negation(equal(x, x))) : equal(best, best));
}

}  // namespace

void arg_reduce(Kernel& kernel) {
  kir::Builder& code = kernel.code();
  const ir::ArgReduce& op = *kernel.anchor().as<ir::ArgReduce>();
  const ir::Value x = kernel.anchor().inputs[0];
  kernel.tasks(kernel.anchor().types[0].shape, 8 * x.type().size(), [&](const Index& index) {
    const Expr best =
        code.variable("best", identity(op.largest ? ir::Reduction::Max : ir::Reduction::Min, x.dtype()));
    const Expr position = code.variable("position", Dim(0));
    code.loop("k", x.dim(op.axis), [&](const Dim& k) {
      Index at = index;
      at[op.axis] = k;
      const Expr element = kernel.element(x, at);
      // Along a long axis a new best is rare, and a predicted branch beats waiting for each comparison.
      const Expr better = is_better(op, element, best);
      const bool is_long = x.dim(op.axis).upper() >= kLongAxis;
      code.when(is_long ? kir::call({DType::Bool}, "MLPK_RARELY", {better}) : better, [&] {
        code.assign(best, element);
        code.assign(position, k);
      });
    });
    kernel.finish(index, position);
  });
}

void scan(Kernel& kernel) {
  kir::Builder& code = kernel.code();
  const ir::Scan& op = *kernel.anchor().as<ir::Scan>();
  const ir::Value x = kernel.anchor().inputs[0];
  const std::span<const Dim> shape = x.shape();
  const std::span<const Dim> inner = shape.subspan(op.axis + 1);
  // Every partial sum is a result, so a long sum cannot go by blocks. It is kept in a wider type.
  const bool may_drift = op.combine == ir::Reduction::Sum && x.dtype() == DType::F32 &&
                         shape[op.axis].upper() > Totals::kReduction.longest_plain;
  const DType wide = may_drift ? DType::F64 : x.dtype();
  kernel.tasks(shape.first(op.axis), 8 * x.type().size(), [&](const Index& outer) {
    // One running total for each position on the later axes, so that memory is read in order.
    const Dim lines = ir::product(inner);
    const Expr totals = lines == 1 ? code.array("total", wide, 1) : kernel.scratch("totals", wide, lines);
    code.loop("line", lines, [&](const Dim& line) { code.assign(totals[line], identity(op.combine, wide)); });
    code.loops(shape.subspan(op.axis), [&](const Index& rest) {
      const Index index = extended(outer, rest);
      const Expr total = totals[flatten(std::span(rest).subspan(1), inner)];
      code.assign(total, combine(op.combine, total, convert(kernel.element(x, index), wide)));
      kernel.finish(index, convert(total, x.dtype()));
    });
  });
}

void compact(Kernel& kernel) {
  kir::Builder& code = kernel.code();
  const ir::Value mask = kernel.anchor().inputs[0];
  const Dim& size = mask.dim(0);
  const Strided positions = kernel.result(0);
  const Expr count = code.variable("count", Dim(0));
  const auto visit = [&](const Dim& i) {
    // Every position is written and only a true one is kept, which needs no branch.
    code.assign(positions.at({code.index("next", count, 0, size.upper() - 1)}), i);
    code.assign(count, count + kir::cast(DType::I64, kernel.element(mask, {i})));
  };
  // Runs with none are skipped whole.
  const Simd simd(kernel, DType::F32);
  const int64_t run = int64_t{4} * simd.width();
  const Dim whole = simd.width() > 1 && !kernel.is_small() ? floor_div(size, run) * run : 0;
  code.loop("i", 0, whole, run, [&](const Dim& first) {
    Expr any;
    for (const Lanes& lanes : simd.block(first, run, size)) {
      const Expr next = kernel.vector(mask, {lanes.first}, lanes);
      any = any ? operate(Fn::Or, {any, next}) : next;
    }
    code.when(kir::call({DType::Bool}, "mlpk_vany", {any}),
              [&] { code.loop("i", first, first + run, 1, visit); });
  });
  code.loop("i", whole, size, 1, visit);
  code.assign(kernel.result(1).at({}), count);
  code.loop("i", code.index("found", count, 0, size.upper()), size, 1,
            [&](const Dim& i) { code.assign(positions.at({i}), Dim(0)); });
}

}  // namespace mlpk::kernels
