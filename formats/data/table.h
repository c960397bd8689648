// Tables of numbers as spreadsheets, pandas, R and NumPy save them, read a part at a time.
//
//   Sales by month          a title       Rows above the first row of values are headings, and the first of
//   ,width,height           the header    the fullest is the header. A first column that it leaves without a
//   ,cm,cm                  units         name holds the rows' names. The first number that can have only one
//   0,1.5,2.5               values        of the two decimal marks decides which it is.
//
// Nothing in such a file says how it was written, so all this is found from its first megabytes, and later
// rows must agree. Where two readings remain, the file is refused with the option that decides.
#pragma once

#include <future>
#include <span>
#include <string>
#include <vector>

#include "formats/base/file.h"
#include "formats/base/text.h"
#include "formats/data/csv.h"

namespace mlpk {

struct CsvOptions {
  std::optional<bool> header;          // --header
  std::optional<DecimalMark> decimal;  // --decimal
  int64_t rows_expected = 0;           // settles whether a first row of 0, 1, 2... is data
  std::vector<std::string> names;      // that a header may have, although they are numbers
  // With strings among the values, only their names tell a header from a row: it is the first row that has
  // one.
  std::vector<std::string> text_names;
};

class Table {
 public:
  // Leaves out titles, empty rows before and after the data, empty columns at the edges, and a column of row
  // names.
  Table(Bytes bytes, std::string origin, const CsvOptions& options, Notes note);

  size_t width() const { return width_; }
  const std::vector<std::string>& header() const { return header_; }  // empty, or as wide as the table

  size_t columns_left_out() const { return columns_dropped_; }  // on the left

  // Moves on to the next `count` rows, or to all the rest if that is less than twice as many.
  void next_part(size_t count);
  bool has_more() const { return part_ < rows_.size(); }
  int64_t first_line() const { return rows_[0].line; }

  // The part, as [rows, columns]. A cell that is one of `names` stands for its position there.
  Tensor numbers(std::span<const size_t> columns, std::span<const std::string> names = {});
  Tensor strings(std::span<const size_t> columns) const;

 private:
  // Where the first number is that can have only a decimal point, only a comma, or either. Empty for none.
  struct Marks {
    std::string point, comma, either;
  };

  void take_heading(const CsvOptions& options);
  void take_named_header(const CsvOptions& options);
  bool starts_with_names(const CsvOptions& options) const;
  void read_on(std::vector<CsvRow>& rows);
  std::vector<CsvRow> read_rows(size_t least);
  void find_columns();
  void refuse_gap(const CsvRow& row, bool is_first) const;
  void admit(CsvRow& row) const;
  Marks marks_in(std::span<const size_t> columns) const;
  DecimalMark decimal_mark(std::span<const size_t> columns);
  std::string place(const CsvRow& row, size_t column) const;

  Bytes bytes_;
  size_t position_ = 0;  // in them
  std::optional<CsvSplitter> splitter_;
  std::string origin_;
  Notes note_;
  std::optional<DecimalMark> decimal_;
  char separator_ = ',';
  std::vector<std::string> text_names_;
  size_t columns_dropped_ = 0;
  std::vector<std::string> header_;
  size_t first_filled_ = 0;  // the column
  size_t width_ = 0;
  int64_t widest_line_ = 0;
  std::vector<CsvRow> rows_;  // the part, and then those that have been read beyond it
  size_t part_ = 0;
  // The next rows are split on another thread, which has `position_` and `splitter_` meanwhile.
  std::future<std::vector<CsvRow>> ahead_;
};

}  // namespace mlpk
