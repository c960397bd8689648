// Reads weights that are packed in panels (packing.h), and widens narrow ones in registers.
#pragma once

#include "packager/ir/operands.h"
#include "packager/kernels/kernel.h"
#include "packager/kernels/packing.h"

namespace mlpk::kernels {

// The position of a column's first element among the panels of one matrix.
Dim panel_position(const Dim& column, const Dim& rows, int panel);

class Panels {
 public:
  // `layout` is that of the operand, which may be the transposition of what is stored.
  Panels(Kernel& kernel, const ir::StoredWeights& weights, const Matrices& layout, const std::string& name);

  int64_t steps_in_row() const { return steps_in_row_; }
  int64_t rows() const { return rows_; }  // of a panel
  int64_t panel_bytes() const { return rows_ * panel_ * byte_size(packed_.dtype()); }

  // One column, or a vector of them. A parameter that is the same for all is absent.
  struct Columns {
    Expr elements;
    Expr scales;
    Expr zeros;
  };
  Columns open(const Dim& matrix, const Dim& column) const;

  // As stored: a vector of words, or of plain elements.
  Expr row(const Columns& columns, const Dim& number) const;

  // In f32, for the steps of a row.
  Expr scales(const Columns& columns, const Dim& row, bool as_vector = true) const;
  Expr zeros(const Columns& columns, const Dim& row, bool as_vector = true) const;  // as the file has them

  // The weights of one step, widened. A step that is a multiple of steps_in_row() plus a constant costs the
  // least.
  Expr widened(const Columns& columns, const Dim& step, bool as_vector = true) const;

 private:
  struct Parameter {
    ir::Value value;
    Expr packed;  // absent if it has one element
    Matrices layout;
  };

  Parameter parameter(ir::Value value, const Matrices& layout, const std::string& name) const;
  Expr read(const Parameter& parameter, const Expr& pointer, const Dim& row, bool as_vector) const;
  Expr load(const Expr& pointer, const Dim& row, bool as_vector) const;

  Kernel& kernel_;
  ir::StoredWeights weights_;
  int panel_;
  int64_t columns_;
  int64_t steps_in_row_;
  int64_t rows_;
  Expr packed_;
  Parameter scale_;
  Parameter zero_;
};

// An element of one of plan::Call::tables.
Expr table_element(Kernel& kernel, ir::Value table, const Dim& row, const Dim& column);

}  // namespace mlpk::kernels
