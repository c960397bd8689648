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
  // Reduced axes that follow one another in memory are taken as one.
  int first = inner;
  const auto along = [&](Index index, int from, const Dim& position) {
    std::ranges::copy(unflatten(position, std::span(x.shape()).subspan(from, inner + 1 - from)),
                      index.begin() + from);
    return index;
  };
  const auto run = [&](int from) {
    return ir::product(std::span(x.shape()).subspan(from, inner + 1 - from));
  };
  const Simd wide(kernel, x.dtype());
  while (wide.width() > 1 && first > kernel.call().line_axis + 1 && contains(op.axes, first) &&
         contains(op.axes, first - 1) && wide.is_regular(run(first - 1), [&](const Lanes& lanes) {
           wide.read(x, along(Index(x.rank(), 0), first - 1, lanes.first), lanes);
         }))
    --first;
  const Dim extent = run(first);
  const Simd simd(kernel, x.dtype(),
                  extent.upper() >= kShortestVector ? Simd::Mode::Any : Simd::Mode::Scalar);
  const int totals_count = simd.has_vectors() && fused_cost(kernel.call()) < kCostlyFunction ? kTotals : 1;
  const Expr nothing = simd.splat(identity(op.combine, x.dtype()));

  ir::Shape kept = kernel.anchor().types[0].shape;
  ir::Shape reduced(x.rank(), 1);
  for (const int axis : op.axes) reduced[axis] = x.dim(axis);
  for (int axis = first; axis <= inner; ++axis) kept[axis] = reduced[axis] = 1;

  const auto accumulate = [&](const Totals& totals, const Index& outer, Index index, const Block& block,
                              bool mask) {
    for (size_t axis = 0; axis < index.size(); ++axis) index[axis] = index[axis] + outer[axis];
    for (size_t v = 0; v < block.size(); ++v) {
      const Expr next = simd.read(x, along(index, first, block[v].first), block[v]);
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
