// Text as rows of cells. libcsv splits them; this finds the separator, and passes over comments.
//
// A first line such as sep=; names the separator. Otherwise it is whichever of tab ; | and , leaves the most
// numbers in the first rows, or else spaces.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/tensor/number.h"

struct csv_parser;

namespace mlpk {

struct CsvRow {
  int64_t line = 0;                // from 1
  std::vector<std::string> cells;  // without quotes and the spaces around them
  // The last line before it that was left out, and that may be a row whose values are missing. 0 for none.
  int64_t gap = 0;
  size_t gap_cells = 0;
};

// Takes text from decode_text(), some whole lines at a time.
class CsvSplitter {
 public:
  // A space stands for any run of spaces and tabs.
  // With `has_strings`, cells keep the spaces around them, as pandas leaves them, and no line is a comment.
  CsvSplitter(char separator, std::string origin, bool has_strings = false);

  // Appends the rows that hold anything.
  void split(std::string_view lines, std::vector<CsvRow>& rows);

  // Fails if a quote is still open.
  void finish() const;

  int64_t next_line() const { return line_; }

 private:
  bool is_comment(std::string_view line);
  void parse(std::string_view line);

  char separator_;
  bool has_strings_;
  std::string origin_;
  std::shared_ptr<csv_parser> parser_;
  CsvRow row_;
  bool is_open_ = false;  // the row goes on in the next line
  int64_t line_ = 1;
  std::pair<int64_t, size_t> gap_;
};

// Takes a sep= line out of the text, but for its end.
char find_separator(std::string_view& text, const std::string& origin, bool spaces_may_separate = true);

// The same for a table with strings, whose numbers say nothing: the separator that makes one of `names` a
// cell beside others, or else a comma.
char separator_around(std::string_view& text, const std::vector<std::string>& names,
                      const std::string& origin);

// All rows of a list of names, which may hold spaces.
std::vector<CsvRow> split_names(std::string_view text, const std::string& origin);

// The cells of one line with commas, as a flag takes a list. None if it is not one line.
std::vector<std::string> split_list(const std::string& text, const std::string& origin);

// With either decimal mark.
std::optional<double> real_in(const std::string& cell);
inline bool is_number(const std::string& cell) { return real_in(cell).has_value(); }

// "#DIV/0!", "#N/A", "#####"
bool is_spreadsheet_error(std::string_view text);

// The cells that are not empty.
int64_t filled(const CsvRow& row);

// Text as one cell: quoted where need be, and never something that a spreadsheet would take for a formula.
std::string csv_cell(std::string_view text);

}  // namespace mlpk
