// Sort and Suppress. The algorithms are in prelude/mlpk_order.h; these kernels feed them.
#include "packager/kernels/arithmetic.h"
#include "packager/kernels/generators.h"

namespace mlpk::kernels {
namespace {

// An unsigned integer by which ascending order is the order asked for.
Expr sort_key(const Expr& x, bool descending) {
  // Negating first puts NaN, whose key is 0, beyond the largest number.
  if (is_float(x.dtype())) {
    const Expr key = kir::cast(DType::U64, order_key(kir::unary("-", x)));
    return descending ? key : kir::unary("~", key);
  }
  const Expr key = kir::cast(DType::U64, x) - kir::integer(DType::U64, min_value(x.dtype()));
  return descending ? kir::unary("~", key) : key;
}

}  // namespace

void sort(Kernel& kernel) {
  constexpr int64_t kShortRow = 48;  // too short to pay for a radix sort's counters
  constexpr int64_t kSmallShare = 16;
  constexpr int64_t kDigits = 256;
  kir::Builder& code = kernel.code();
  const ir::Value x = kernel.anchor().inputs[0];
  const bool descending = kernel.anchor().as<ir::Sort>()->descending;
  const Dim& length = x.dim(-1);
  const Dim count = kernel.anchor().result().dim(-1);
  const bool by_heap = length.upper() <= kShortRow || count.upper() * kSmallShare <= length.upper();

  const Expr entries = kernel.scratch("entries", DType::U64, 2 * (by_heap ? count : length));
  const auto sort_row = [&](Index index) {
    index.emplace_back();
    code.loop("k", length, [&](const Dim& k) {
      index.back() = k;
      const Expr key = sort_key(kernel.element(x, index), descending);
      if (by_heap) {
        code.run("mlpk_heap_offer", {entries, count, key, k});
      } else {
        code.run("mlpk_set_entry", {offset(entries, 2 * k), key, kir::cast(DType::U64, k)});
      }
    });
    if (by_heap) {
      code.run("mlpk_heap_sort", {entries, count});
    } else {
      code.run("mlpk_radix_sort", {entries, length, kernel.scratch("spare", DType::U64, 2 * length),
                                   kernel.scratch("starts", DType::I64, kDigits)});
    }
    code.loop("k", count, [&](const Dim& k) {
      index.back() = k;
      kernel.finish(index, kir::cast(DType::I64, entries[2 * k + 1]));
    });
  };
  kernel.tasks(std::span(x.shape()).first(x.rank() - 1), 50 * x.type().size(),
               [&](const Index& row) { code.when(less(Expr(Dim(0)), count), [&] { sort_row(row); }); });
}

void suppress(Kernel& kernel) {
  kir::Builder& code = kernel.code();
  const ir::Values& inputs = kernel.anchor().inputs;
  const ir::Value eligible = inputs[1];
  const Dim& boxes = eligible.dim(1);
  const Expr kept = kernel.scratch("kept", DType::F32, 4 * boxes);
  kernel.tasks(eligible.dim(0), 50 * eligible.type().size(), [&](const Dim& row) {
    const Expr threshold = kernel.element(inputs[2], {});
    const Expr limit = kernel.element(inputs[3], {});
    const Expr count = code.variable("count", Dim(0));
    code.loop("box", boxes, [&](const Dim& box) {
      const Expr keep = code.variable("keep", both(kernel.element(eligible, {row, box}), less(count, limit)));
      code.when(keep, [&] {
        const Dim next = code.index("next", count, 0, boxes.upper() - 1);
        code.loop("side", 4, [&](const Dim& side) {
          code.assign(kept[4 * next + side], kernel.element(inputs[0], {row, box, side}));
        });
        code.assign(keep, negation(kir::call({DType::Bool}, "mlpk_is_suppressed", {kept, count, threshold})));
        code.assign(count, count + kir::cast(DType::I64, keep));
      });
      kernel.finish({row, box}, keep);
    });
  });
}

}  // namespace mlpk::kernels
