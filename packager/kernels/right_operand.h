// Where a register tile gets its vectors: from packed weights, from a packed copy in scratch, or in place.
#pragma once

#include <functional>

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
};

// The right operand of a MatMul node. A batch is an index into the result's first axes.
RightMatrices right_matrices(const ir::Node& matmul, std::string name);

// Whether they are known at build time, and so are packed then.
bool is_weights(const Kernel& kernel, const RightMatrices& matrices);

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

  bool is_constant() const { return constant_; }
  int64_t block_columns() const { return block_columns_; }
  Dim blocks() const { return ceil_div(matrices_.columns, block_columns_); }

  // Runs `body` for one block of columns; see for_column_block().
  void at_block(const Dim& number, const Simd::BlockBody& body) const;

  // Packs the block, if it needs that.
  void prepare(const Index& batch, const Dim& number, const Block& block) const;

  struct Reader {
    Expr start;  // of the block, if it is packed
    std::function<Expr(int vector, const Dim& step)> load;
  };
  Reader open(const Index& batch, const Dim& number, const Block& block) const;

 private:
  Expr read(const Index& batch, const Dim& step, const Lanes& lanes) const;
  bool is_contiguous() const;
  bool is_transposed() const;
  Dim block_size() const;
  Dim packed_start(const Dim& number) const;
  void pack_rows(const Index& batch, const Dim& start, const Block& block) const;
  void pack_columns(const Index& batch, const Dim& number, int64_t vectors) const;

  const Simd& simd_;
  Kernel& kernel_;
  RightMatrices matrices_;
  int vectors_;
  int64_t block_columns_;
  bool constant_;
  bool whole_;
  Expr packed_;  // absent when reading in place
};

}  // namespace mlpk::kernels
