// Tables of numbers as spreadsheets, pandas, R and NumPy save them.
//
// Nothing in such a file says how it was written, so the separator, the decimal mark and the header are found
// from all of its content. Where two readings remain, the file is refused with the option that decides.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/tensors/number.h"
#include "formats/text.h"

namespace mlpk {

struct CsvRow {
  int64_t line = 0;                // from 1
  std::vector<std::string> cells;  // without quotes and the spaces around them
  // The last line before it that was left out, and that may be a row whose values are missing. 0 for none.
  int64_t gap = 0;
  size_t gap_cells = 0;
};

// The rows that hold anything, without comments. `text` is from decode_text().
struct CsvRows {
  char separator = ',';  // a space stands for any run of spaces and tabs
  std::vector<CsvRow> rows;
};
CsvRows split_csv(std::string_view text, const std::string& origin, bool spaces_may_separate = true);

// The cells of one line with commas, as a flag takes a list. None if it is not one line.
std::vector<std::string> split_list(const std::string& text, const std::string& origin);

struct CsvOptions {
  std::optional<bool> header;          // --header
  std::optional<DecimalMark> decimal;  // --decimal
  int64_t rows_expected = 0;           // settles whether a first row of 0, 1, 2... is data
  std::vector<std::string> names;      // that a header may have, although they are numbers
};

class Table {
 public:
  // Leaves out titles, empty rows before and after the data, empty columns at the edges, and a column of row
  // names.
  Table(std::string_view bytes, std::string origin, const CsvOptions& options, Notes note);

  size_t width() const { return rows_[0].cells.size(); }
  const std::vector<std::string>& header() const { return header_; }  // empty, or as wide as the table

  size_t columns_left_out() const { return columns_dropped_; }  // on the left

  // As [rows, columns]. A cell that is one of `names` stands for its position there.
  Tensor numbers(std::span<const size_t> columns, std::span<const std::string> names = {}) const;

 private:
  // Where the first number is that can have only a decimal point, only a comma, or either. Empty for none.
  struct Marks {
    std::string point, comma, either;
  };

  void take_heading(const CsvOptions& options);
  bool starts_with_names(const CsvOptions& options) const;
  void refuse_gaps() const;
  void trim_columns();
  Marks marks_in(std::span<const size_t> columns) const;
  DecimalMark decimal_mark(std::span<const size_t> columns) const;
  std::string place(const CsvRow& row, size_t column) const;

  std::string origin_;
  Notes note_;
  std::optional<DecimalMark> decimal_;
  char separator_ = ',';
  size_t columns_dropped_ = 0;
  std::vector<std::string> header_;
  std::vector<CsvRow> rows_;
};

// Text as one cell: quoted where need be, and never something that a spreadsheet would take for a formula.
std::string csv_cell(std::string_view text);

}  // namespace mlpk
