// The loops around the register tile for a batch of [rows, depth] x [depth, columns] products. Matrix
// products and convolutions differ only in how a tile walks its left operand.
//
//                       +-----+-----+
//                part 0 |#####|     |    A task is one block of rows by one block of columns, which is as
//                part 1 |#####|     |    wide as the tile. The columns' weights stay in the cache while each
//                       +-----+-----+    tile of the rows passes over them. If they are too deep for that,
//   left  +-----------+ +-----+-----+    all tiles take one part of the depth before the next.
//   block |###########| |tile |     |
//   of    |###########| |tile |     |    Meanwhile the tiles share the prefetching of the next weights.
//   rows  +-----------+ +-----+-----+
//         |           | |  result   |
#pragma once

#include <functional>

#include "packager/kernels/right_operand.h"

namespace mlpk::kernels {

struct Product {
  ir::Shape batches;
  Dim rows;
  RightMatrices right;
  int max_tile_rows = kMaxScatteredRows;
  int64_t row_bytes = 0;  // of left operand that each further row brings into the cache

  // Takes `count` steps from depth `first`. `left` gives the element for a row of the tile and a step.
  using Sweep = std::function<void(const Dim& first, const Dim& count,
                                   const std::function<Expr(int row, const Dim& step)>& left)>;
  // The depth may be taken in any count of equal parts that divides this.
  int64_t most_parts = 1;

  struct Walk {
    Index batch;
    std::vector<Dim> rows;
    Dim origin;  // the first row of their block
    Dim part;
    int64_t parts = 1;
  };
  // Sweeps one part of the depth for some rows.
  std::function<void(const Walk&, const Sweep&)> walk;

  // If set, runs once before a block of at most `block_rows` rows is multiplied by all the columns.
  std::function<void(const Index& batch, const Dim& origin, int64_t block_rows)> prepare;
  int64_t max_block_rows = 0;  // with `prepare`

  std::function<Index(const Index& batch, const Dim& row, const Dim& column)> result_index;
};

Schedule schedule_product(Kernel& kernel, const Product& product);
void multiply(Kernel& kernel, const Product& product);

}  // namespace mlpk::kernels
