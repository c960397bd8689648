// Matrix products: by register tiles, or as dot products where a tile would be mostly empty.
#include <algorithm>

#include <memory>

#include "formats/base/lists.h"
#include "packager/kernels/generators.h"
#include "packager/kernels/product.h"
#include "packager/kernels/totals.h"

namespace mlpk::kernels {
namespace {

// A panel would be mostly padding.
constexpr int64_t kFewColumns = 4;
constexpr int64_t kLongDot = 16;

// Panels of one column each.
Tensor columns_first(const Tensor& matrix) {
  const int64_t depth = matrix.shape()[matrix.rank() - 2];
  const int64_t columns = matrix.shape().back();
  return pack_panels(matrix, {.depth = depth, .depth_stride = columns, .columns = columns}, 1);
}

// The second product of an attention has no left operand in memory.
Cost tiles_cost(Kernel& kernel) {
  if (kernel.call().softmax != nullptr || !only_for<ir::MatMul>(kernel)) return std::nullopt;
  return operands_of(kernel, kernel.anchor()) != ir::Operands::Blocks ? Cost(1) : std::nullopt;
}

Cost dot_cost(Kernel& kernel) {
  if (!tiles_cost(kernel)) return std::nullopt;
  const ir::Value a = kernel.anchor().inputs[0];
  const ir::Value b = kernel.anchor().inputs[1];
  const bool is_constant = b.is<ir::Constant>();
  if (a.dtype() != DType::F32 || operands_of(kernel, kernel.anchor()) != ir::Operands::Plain ||
      (!is_constant && stored_weights(b)) || (is_constant && b.type().size() != b.dim(-1) * b.dim(-2)))
    return std::nullopt;
  const auto read_column = [&](const Lanes& lanes) {
    kernel.vector(b, operand_index(b, {}, lanes.first, 0), lanes);
  };
  return cost_by_rule(a.dim(-1).upper() >= kLongDot && kernel.memory(a).strides.back() == 1 &&
                      (is_constant ? b.dim(-1).upper() <= kFewColumns
                                   : std::min(a.dim(-2).upper(), b.dim(-1).upper()) <= 2 &&
                                         Simd(kernel, DType::F32).is_regular(b.dim(-2), read_column)));
}

Schedule offer_dot(Kernel& kernel) {
  constexpr int kTotals = 4;
  const int64_t pairs = kernel.anchor().inputs[0].dim(-1).upper() / kernel.width() / 2;
  return {.weights = kernel.anchor().inputs[1].is<ir::Constant>() ? "by columns" : "",
          .tile = {1, static_cast<int>(std::clamp<int64_t>(pairs, 1, kTotals))}};
}

void dot_products(Kernel& kernel) {
  kir::Builder& code = kernel.code();
  const ir::Value a = kernel.anchor().inputs[0];
  const ir::Value b = kernel.anchor().inputs[1];
  const ir::Type& type = kernel.anchor().types[0];
  const Dim& depth = a.dim(-1);
  const Simd simd(kernel, DType::F32);
  Expr columns;
  if (b.is<ir::Constant>()) columns = kernel.constant("columns", b, columns_first);
  kernel.tasks(type.shape, type.size() * depth * 2, [&](const Index& index) {
    const Dim& row = index[index.size() - 2];
    const int count = kernel.schedule().tile.vectors;
    const Totals totals(simd, ir::Reduction::Sum, count, rounds_over(simd, depth, count));
    simd.over(depth, count, [&](const Block& block) {
      for (size_t v = 0; v < block.size(); ++v) {
        const Lanes& k = block[v];
        const Expr left = kernel.vector(a, operand_index(a, index, row, k.first), k);
        const Expr right = columns ? simd.load(columns, index.back() * depth + k.first, k.count)
                                   : kernel.vector(b, operand_index(b, index, k.first, index.back()), k);
        code.assign(totals[v], simd.masked(k, simd.fma(left, right, totals[v]), totals[v]));
      }
      totals.step();
    });
    kernel.finish(index, simd.first_lane(totals.combined()));
  });
}

// Two activations are both paired in scratch, the left one a block of rows at a time.
void stage_left(Kernel& kernel, const std::function<Index(const Index& batch, const Dim& row)>& index,
                Product& product) {
  constexpr int64_t kFewestRows = 96;
  const Dim steps = product.right.steps();
  const Dim stride = Pairing::stride(kernel, steps);
  const auto staged = std::make_shared<Expr>();
  product.max_block_rows =
      std::max(kFewestRows, kernel.settings().variant.l2_bytes / 4 / std::max<int64_t>(product.row_bytes, 1));
  product.prepare = [=, &kernel, pairing = product.right.pairing, all = product.rows](
                        const Index& batch, const Dim& origin, int64_t rows) {
    *staged = kernel.scratch("left_pairs", DType::F32, stride * rows);
    pairing.stage(kernel, kernel.anchor().inputs[0], *staged,
                  kernel.code().index("rows", ir::min(all - origin, rows)), [&](const Dim& row) {
                    return index(batch, kernel.code().index("row", origin + row, 0, all.upper() - 1));
                  });
  };
  product.walk = [=](const Product::Walk& walk, const Product::Sweep& sweep) {
    sweep(0, steps,
          [&](int row, const Dim& k) { return (*staged)[(walk.rows[row] - walk.origin) * stride + k]; });
  };
}

Product product_of(Kernel& kernel) {
  const ir::Value a = kernel.anchor().inputs[0];
  const ir::Value b = kernel.anchor().inputs[1];
  const ir::Shape& shape = kernel.anchor().types[0].shape;
  const Pairing pairing(kernel, kernel.anchor());

  // The last leading axes along which the right operand stays the same are just more rows.
  int batch_axes = a.rank() - 2;
  while (batch_axes > 0 && b.dim(batch_axes - 1) == 1) --batch_axes;
  const ir::Shape row_shape(shape.begin() + batch_axes, shape.end() - 1);
  const Kernel::Lines rows =
      kernel.is_stage() ? kernel.positions(a.rank() - 1) : Kernel::Lines{0, ir::product(row_shape)};
  const auto result_index = [=](const Index& batch, const Dim& row, const Dim& column) {
    return extended(extended(batch, unflatten(rows.first + row, row_shape)), {column});
  };
  const auto left_index = [=](const Index& batch, const Dim& row) {
    const Index index = result_index(batch, row, 0);
    return operand_index(a, index, index[index.size() - 2], 0);
  };

  Product product{ir::Shape(shape.begin(), shape.begin() + batch_axes), rows.count,
                  right_matrices(kernel.anchor(), "panels", pairing)};
  const Dim steps = product.right.steps();
  product.row_bytes = steps.upper() * byte_size(a.dtype());
  product.most_parts = steps.constant().value_or(1);
  if (pairing && !stored_weights(b)) {
    stage_left(kernel, left_index, product);
  } else {
    const Strided left = pairing ? pairs_in_memory(kernel, a) : kernel.memory(a);
    const std::optional<int64_t> row_stride = left.strides[a.rank() - 2].constant();
    product.max_tile_rows =
        row_stride ? max_rows_at_stride(*row_stride * byte_size(a.dtype())) : kMaxScatteredRows;
    product.walk = [=, &kernel](const Product::Walk& walk, const Product::Sweep& sweep) {
      const Dim count = floor_div(steps, walk.parts);
      const Dim& stride = left.strides.back();
      const auto pointers = mapped<Expr>(walk.rows, [&](const Dim& row) {
        const Dim position = left.offset(left_index(walk.batch, row)) + walk.part * count * stride;
        return kernel.code().let("left", offset(left.pointer, position));
      });
      sweep(walk.part * count, count, [&](int row, const Dim& k) { return pointers[row][k * stride]; });
    };
  }
  product.result_index = result_index;
  return product;
}

}  // namespace

const Generator kDot = {"dot", "matmul", dot_cost, dot_products, offer_dot};
const Generator kMatMul = {
    .algorithm = "matmul",
    .family = "matmul",
    .cost = tiles_cost,
    .write = [](Kernel& kernel) { multiply(kernel, product_of(kernel)); },
    .offer = [](Kernel& kernel) { return schedule_product(kernel, product_of(kernel)); },
    .takes_tile = true};

}  // namespace mlpk::kernels
