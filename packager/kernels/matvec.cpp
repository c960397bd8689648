// A single row times float weights, on a small processor without vectors: one call of a shared routine for
// each panel.
#include "formats/base/checked.h"
#include "packager/kernels/generators.h"
#include "packager/kernels/right_operand.h"

namespace mlpk::kernels {
namespace {

constexpr int64_t kPanel = 4;

Cost matvec_cost(Kernel& kernel) {
  if (kernel.anchor_as<ir::MatMul>() == nullptr || !kernel.is_small() || kernel.width() > 1 ||
      kernel.settings().target.panel != kPanel || kernel.call().softmax != nullptr)
    return std::nullopt;
  const ir::Value a = kernel.anchor().inputs[0];
  const ir::Value b = kernel.anchor().inputs[1];
  const std::optional<ir::StoredWeights> weights = stored_weights(b);
  const bool fits = weights && weights->stored.dtype() == DType::F32 && !weights->is_narrow() &&
                    b.dim(-1).upper() > kPanel && kernel.anchor().types[0].size() == b.dim(-1) &&
                    a.dim(-1).upper() <= Totals::kProduct.longest_plain && kernel.is_in_memory(a) &&
                    kernel.memory(a).strides.back() == 1;
  return fits ? Cost(0.6) : std::nullopt;
}

void write_matvec(Kernel& kernel) {
  kir::Builder& code = kernel.code();
  const RightMatrices right = right_matrices(kernel.anchor(), "panels", {});
  const Panels panels(kernel, stored_weights(right.value).value(), right.layout, right.name);
  const Simd simd(kernel, DType::F32);
  kernel.include("mlpk_matvec.h");
  kernel.tasks(ceil_div(right.columns, kPanel), right.depth * right.columns * 2, [&](const Dim& panel) {
    const Expr sums = code.array("sums", DType::F32, kPanel);
    code.run("mlpk_row_times_panel", {sums, kernel.memory(kernel.anchor().inputs[0]).pointer,
                                      panels.open(0, panel * kPanel).elements, right.depth});
    code.loop("j", ir::min(right.columns - panel * kPanel, kPanel), [&](const Dim& j) {
      const Lanes lanes = kernel.lanes(panel * kPanel + j, 1, right.columns);
      Index index(kernel.anchor().types[0].rank(), 0);
      index.back() = lanes.first;
      kernel.finish(index, lanes, simd.load(sums, j));
    });
  });
}

}  // namespace

const Generator kMatVec = {"matvec", "matmul", matvec_cost, write_matvec,
                           [](Kernel&) { return Schedule{.weights = kInPanels}; }};

}  // namespace mlpk::kernels
