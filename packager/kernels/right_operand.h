// Where a register tile gets its vectors: from packed weights, from a packed copy in scratch, or in place.
#pragma once

#include <functional>

#include "packager/kernels/panels.h"
#include "packager/kernels/tile.h"

namespace mlpk::kernels {

// A batch of [depth, columns] matrices within a value.
struct RightMatrices {
  ir::Value value;
  std::string name = "panels";  // of the packed constant
  Dim depth;
  Dim columns;
  std::function<Index(const Index& batch, const Dim& step, const Dim& column)> index;
  Matrices layout;                                   // where the value is a constant
  std::function<Dim(const Index& batch)> matrix_of;  // likewise
  Pairing pairing;

  Dim steps() const { return pairing.steps(depth); }
};

// The right operand of a MatMul node. A batch is an index into the result's first axes.
RightMatrices right_matrices(const ir::Node& matmul, std::string name, const Pairing& pairing);

// The index of a matrix's element in a MatMul operand, whose leading axes broadcast.
Index operand_index(ir::Value operand, Index leading, const Dim& row, const Dim& column);

class RightOperand {
 public:
  // How often each block of columns is read once it has been prepared.
  enum class Use : uint8_t {
    Once,         // by one tile, so that a copy would gain nothing
    ByBlock,      // by many tiles, before the next block is prepared
    WholeMatrix,  // by many tiles, after all blocks are prepared
  };

  RightOperand(const Simd& simd, RightMatrices matrices, int vectors, Use use);

  bool is_constant() const { return panels_.has_value(); }
  // How many steps a loop should take at a time, where they start at a multiple of that.
  int64_t steps_together() const;
  int64_t block_bytes() const;  // in the panels
  bool is_transposed() const;   // whether its elements are neighbours along the depth
  int64_t block_columns() const { return block_columns_; }
  Dim blocks() const { return ceil_div(matrices_.columns, block_columns_); }

  // Runs `body` for one block of columns; see for_column_block().
  void at_block(const Dim& number, const Simd::BlockBody& body) const;

  // Packs the block, if it needs that.
  void prepare(const Index& batch, const Dim& number, const Block& block) const;

  struct Reader {
    Expr start;  // of the block in the panels
    std::function<Expr(int vector, const Dim& step)> load;
  };
  Reader open(const Index& batch, const Dim& number, const Block& block) const;

 private:
  Expr read(const Index& batch, const Dim& step, const Lanes& lanes) const;
  bool is_contiguous() const;
  Dim block_size() const;
  Dim packed_start(const Dim& number) const;
  Reader open_panels(const Index& batch, const Dim& number, int64_t vectors) const;
  Expr read_step(const Index& batch, const Dim& step, const Lanes& lanes) const;
  void widen(const Index& batch, const Dim& number, int64_t vectors) const;
  void pack_rows(const Index& batch, const Dim& start, const Block& block) const;
  void pack_columns(const Index& batch, const Dim& number, int64_t vectors) const;

  const Simd& simd_;
  Kernel& kernel_;
  RightMatrices matrices_;
  int vectors_;
  int64_t block_columns_;
  std::optional<Panels> panels_;
  bool widens_ = false;
  bool whole_;
  Expr packed_;  // in scratch; absent when reading in place
};

}  // namespace mlpk::kernels
