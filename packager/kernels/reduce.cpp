// Reductions. Vectors run along the innermost axis, whether that is reduced or kept.
#include <algorithm>

#include "packager/kernels/arithmetic.h"
#include "packager/kernels/generators.h"
#include "packager/kernels/totals.h"

namespace mlpk::kernels {
namespace {

// Independent totals hide the latency of an addition.
constexpr int kTotals = 4;
constexpr int64_t kShortestVector = 4;

}  // namespace

void reduce(Kernel& kernel) {
  kir::Builder& code = kernel.code();
  const ir::Reduce& op = *kernel.anchor().as<ir::Reduce>();
  const ir::Value x = kernel.anchor().inputs[0];
  const int inner = std::max(plan::innermost_axis(x.shape()), 0);
  const Dim& extent = x.dim(inner);
  const Simd simd(kernel, x.dtype(),
                  extent.upper() >= kShortestVector ? Simd::Mode::Any : Simd::Mode::Scalar);
  const int totals_count = simd.has_vectors() && fused_cost(kernel.call()) < kCostlyFunction ? kTotals : 1;
  const Expr nothing = simd.splat(identity(op.combine, x.dtype()));

  ir::Shape kept = kernel.anchor().types[0].shape;
  ir::Shape reduced(x.rank(), 1);
  for (const int axis : op.axes) reduced[axis] = x.dim(axis);
  kept[inner] = reduced[inner] = 1;

  const auto accumulate = [&](const Totals& totals, const Index& outer, Index index, const Block& block,
                              bool mask) {
    for (size_t axis = 0; axis < index.size(); ++axis) index[axis] = index[axis] + outer[axis];
    for (size_t v = 0; v < block.size(); ++v) {
      index[inner] = block[v].first;
      const Expr next = simd.read(x, index, block[v]);
      code.assign(totals[v],
                  combine(op.combine, totals[v], mask ? simd.masked(block[v], next, nothing) : next));
    }
    totals.step();
  };

  kernel.tasks(kept, x.type().size() * (1 + fused_cost(kernel.call())), [&](Index outer) {
    if (std::ranges::binary_search(op.axes, inner)) {
      const Totals totals(simd, op.combine, totals_count,
                          ir::product(reduced) * rounds_over(simd, extent, totals_count));
      code.loops(reduced, [&](const Index& index) {
        simd.over(extent, totals_count,
                  [&](const Block& block) { accumulate(totals, outer, index, block, true); });
      });
      kernel.finish(outer, simd.first_lane(totals.combined()));
      return;
    }
    simd.over(extent, totals_count, [&](const Block& block) {
      const Totals totals(simd, op.combine, block.size(), ir::product(reduced));
      code.loops(reduced, [&](const Index& index) { accumulate(totals, outer, index, block, false); });
      const std::vector<Expr>& results = totals.finish();
      for (size_t v = 0; v < block.size(); ++v) {
        outer[inner] = block[v].first;
        simd.finish(outer, block[v], results[v]);
      }
    });
  });
}

}  // namespace mlpk::kernels
