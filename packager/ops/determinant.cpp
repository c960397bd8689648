#include "packager/ops/determinant.h"

#include "formats/base/error.h"

namespace mlpk::ops {

Value determinant(ir::Builder& b, Value x) {
  if (x.rank() < 2) fail("expected square matrices, found {}", to_string(x.type()));
  b.require_eq(x.dim(-2), x.dim(-1), "the rows and columns of a square matrix");
  const ir::Dim& n = x.dim(-1);
  const ir::Shape batch(x.shape().begin(), x.shape().end() - 2);
  const Value matrices = b.reshape(b.widen(x), {product(batch), n, n});
  const Value ones = b.full(matrices.dtype(), {product(batch), 1, 1}, 1);
  const Value rows = b.iota(n, 1, 3);

  // Trip k swaps the best remaining pivot into row k, and clears column k below it.
  const Values results = b.repeat(n, {ones, matrices}, [&](const Values& parameters) {
    const Value k = b.reshape(parameters[0], {1});
    const Value magnitudes = b.unary(Fn::Abs, b.take(parameters[2], k, 2));
    const Value best = b.arg_reduce(b.select(b.ge(rows, k), magnitudes, -1.0), 1, true);
    const Value displaced = b.select(b.eq(rows, best), k, rows);
    const Value order = b.select(b.eq(rows, k), best, displaced);
    const Value swapped = b.gather(parameters[2], {0, ir::kIndexed, 2}, {order}, matrices.shape());

    const Value pivot_row = b.take(swapped, k, 1);
    const Value pivot = b.take(pivot_row, k, 2);
    const Value ratios = b.div(b.take(swapped, k, 2), b.select(b.eq(pivot, 0.0), 1.0, pivot));
    const Value cleared = b.sub(swapped, b.mul(ratios, pivot_row));
    const Value negated = b.unary(Fn::Neg, pivot);
    const Value factor = b.select(b.eq(best, k), pivot, negated);
    return Values{b.mul(parameters[1], factor), b.select(b.gt(rows, k), cleared, swapped)};
  });
  return b.narrow(b.reshape(results[0], batch), x.dtype());
}

}  // namespace mlpk::ops
