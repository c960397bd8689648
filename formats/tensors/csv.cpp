#include "formats/tensors/csv.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <numeric>
#include <tuple>
#include <utility>

#include "formats/error.h"
#include "formats/file_limits.h"
#include "formats/suggest.h"

namespace mlpk {
namespace {

using namespace std::string_view_literals;

constexpr size_t kNone = std::string_view::npos;

std::optional<double> real_in(const std::string& cell) {
  std::optional<Number> number = parse_number(cell, DecimalMark::Point);
  if (!number) number = parse_number(cell, DecimalMark::Comma);
  return number ? std::optional(number->real) : std::nullopt;
}

bool is_number(const std::string& cell) { return real_in(cell).has_value(); }

// "#DIV/0!", "#N/A", "#####"
bool is_spreadsheet_error(std::string_view text) {
  if (!text.starts_with('#')) return false;
  const size_t end = text.find_first_not_of("#ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");
  return text.starts_with("#N/A") || text.starts_with("#NV") || (text.starts_with("###") && end == kNone) ||
         (end != kNone && end > 1 && (text[end] == '!' || text[end] == '?'));
}

bool means_missing(std::string_view cell) {
  constexpr std::array kWords = {"n/a"sv, "na"sv, "<na>"sv, "null"sv, "none"sv, "-"sv, "?"sv};
  return is_spreadsheet_error(cell) || std::ranges::count(kWords, lower_case(cell)) > 0;
}

// Whether a cell is a number or a failed attempt at one, such as "12 kg". A row of those is no heading.
bool is_value(const std::string& cell) {
  const size_t start = cell.find_first_not_of("+-($.");
  return is_number(cell) || means_missing(cell) ||
         (start != kNone && std::isdigit(static_cast<unsigned char>(cell[start])) != 0);
}

int64_t filled(const CsvRow& row) { return std::ssize(row.cells) - std::ranges::count(row.cells, ""); }

// Reads rows as RFC 4180 has them, but for spaces around cells, and quotes within unquoted ones.
class Splitter {
 public:
  Splitter(std::string_view text, char separator, const std::string& origin)
      : rest_(text), separator_(separator), origin_(origin) {}

  // Stops at a quote that is not closed, or that text follows.
  std::vector<CsvRow> rows(size_t limit = kNone) {
    std::vector<CsvRow> all;
    std::pair<int64_t, size_t> gap;
    for (; !rest_.empty() && !broken_ && all.size() < limit; ++line_) {
      CsvRow row{line_};
      const std::string_view line = trimmed(rest_.substr(0, rest_.find('\n')));
      if ((line.starts_with('#') && !is_spreadsheet_error(line)) || line.starts_with("```")) {
        // A number after the mark makes it a row that is commented out, or one whose first cell is like
        // "#12".
        const bool is_like_data =
            line.size() > 1 && line[0] == '#' && std::isdigit(static_cast<unsigned char>(line[1])) != 0;
        const size_t cells = 1 + std::ranges::count(take_until("\n"), separator_);
        if (is_like_data && cells > 1) gap = {row.line, cells};
      } else {
        do row.cells.push_back(cell());
        while (take_separator());
      }
      rest_.remove_prefix(std::min<size_t>(1, rest_.size()));
      if (filled(row) > 0 || line == "\"\"") {  // pandas's lone missing value
        std::tie(row.gap, row.gap_cells) = std::exchange(gap, {});
        all.push_back(std::move(row));
      } else if (row.cells.size() >= std::max<size_t>(gap.second, 1)) {
        gap = {row.line, row.cells.size()};
      }
    }
    return all;
  }

  std::optional<int64_t> broken_line() const { return broken_; }

 private:
  std::string_view take_until(std::string_view stops) {
    const std::string_view part = rest_.substr(0, rest_.find_first_of(stops));
    rest_.remove_prefix(part.size());
    return part;
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(separator_ == '\t' ? " " : " \t"), rest_.size()));
  }

  bool take_separator() {
    skip_spaces();
    if (rest_.empty() || rest_[0] == '\n') return false;
    if (separator_ != ' ') rest_.remove_prefix(1);
    return true;
  }

  std::string cell() {
    if (++cells_ > kMaxCsvCells)
      fail("{} has more than {} cells\n  save it with numpy.save, or cut it into parts", origin_,
           kMaxCsvCells);
    const std::array<char, 3> stops = {'\n', separator_, separator_ == ' ' ? '\t' : '\n'};
    skip_spaces();
    std::string text;
    const int64_t first_line = line_;
    const bool is_quoted = rest_.starts_with('"');
    for (bool again = false; rest_.starts_with('"'); again = true) {
      rest_.remove_prefix(1);
      text.append(again ? "\"" : "").append(take_until("\""));
      if (rest_.empty()) broken_ = first_line;
      rest_.remove_prefix(std::min<size_t>(1, rest_.size()));
    }
    line_ += std::ranges::count(text, '\n');
    const std::string_view bare = trimmed(take_until({stops.data(), stops.size()}));
    if (is_quoted && !bare.empty()) broken_ = first_line;
    return std::string(is_quoted ? trimmed(text) : bare);
  }

  std::string_view rest_;
  char separator_;
  const std::string& origin_;
  size_t cells_ = 0;
  int64_t line_ = 1;
  std::optional<int64_t> broken_;
};

// The one that leaves the most numbers and the least else in the first rows. In "1,5;2,5" that is ';'.
char find_separator(std::string_view text, const std::string& origin, bool spaces_may_separate) {
  constexpr size_t kRowsTried = 64;
  std::optional<std::pair<int64_t, char>> best;
  for (const char separator : spaces_may_separate ? "\t;|, "sv : "\t;|,"sv) {
    Splitter splitter(text, separator, origin);
    const std::vector<CsvRow> rows = splitter.rows(kRowsTried);
    int64_t score = 0;
    size_t divided = 0;
    size_t with_digits = 0;
    for (const CsvRow& row : rows) {
      const auto has_digit = [](const std::string& cell) {
        return cell.find_first_of("0123456789") != kNone;
      };
      const int64_t numbers = std::ranges::count_if(row.cells, is_number);
      if (spaces_may_separate && numbers == 0 && std::ranges::none_of(row.cells, has_digit)) continue;
      ++with_digits;
      divided += row.cells.size() > 1 ? 1 : 0;
      score += numbers > 0 ? 4 * numbers - filled(row) : 0;
    }
    if (divided * 2 < with_digits || divided == 0 || splitter.broken_line()) continue;
    if (separator == ' ' && (best ? best->first > 0 : score <= 0)) continue;
    if (!best || score > best->first) best = {score, separator};
  }
  return best ? best->second : ',';
}

}  // namespace

CsvRows split_csv(std::string_view text, const std::string& origin, bool spaces_may_separate) {
  CsvRows result;
  const std::string_view first = text.substr(0, text.find('\n'));
  const size_t quoted = first.starts_with('"') ? 1 : 0;
  if (first.size() > quoted + 4 && lower_case(first.substr(quoted, 4)) == "sep=") {  // as Excel reads it
    result.separator = first[quoted + 4];
    text.remove_prefix(first.size());
  } else {
    result.separator = find_separator(text, origin, spaces_may_separate);
  }
  Splitter splitter(text, result.separator, origin);
  result.rows = splitter.rows();
  if (const auto line = splitter.broken_line())
    fail("{}: line {} has a quote that is not closed, or text after a closing one", origin, *line);
  return result;
}

std::vector<std::string> split_list(const std::string& text, const std::string& origin) {
  // The empty first cell keeps a name that starts with # from being a comment.
  const std::vector<CsvRow> rows = split_csv("sep=,\n," + text, origin).rows;
  if (rows.size() != 1) return {};
  return {rows[0].cells.begin() + 1, rows[0].cells.end()};
}

Table::Table(std::string_view bytes, std::string origin, const CsvOptions& options, Notes note)
    : origin_(std::move(origin)), note_(std::move(note)), decimal_(options.decimal) {
  CsvRows split = split_csv(decode_text(bytes, origin_, note_), origin_);
  separator_ = split.separator;
  rows_ = std::move(split.rows);
  if (!rows_.empty()) take_heading(options);
  if (rows_.empty()) fail("{} has no row of numbers", origin_);
  refuse_gaps();
  trim_columns();
}

// Leaving such a row out would move every later result up. A blank line is a row only where there is one
// column.
void Table::refuse_gaps() const {
  for (const CsvRow& row : rows_) {
    const bool is_first = &row == rows_.data();
    if (row.gap == 0 || (is_first && (header_.empty() || row.gap_cells == 1))) continue;
    if (row.gap_cells == 1 && row.cells.size() > 1) continue;
    fail(
        "{}: line {} is a row without values, and leaving it out would shift the results\n"
        "  remove it, or write nan for each missing value, if the model takes those",
        origin_, row.gap);
  }
}

// Whether a first row of numbers is the header: years, wavelengths, or the 0,1,2... that pandas writes above
// columns that have no names. Such names rise or fall from left to right, and are unlike the values below
// them.
bool Table::starts_with_names(const CsvOptions& options) const {
  const std::vector<std::string>& cells = rows_[0].cells;
  const auto is_given = [&](const std::string& name) { return std::ranges::count(cells, name) > 0; };
  if (!options.names.empty() && std::ranges::all_of(options.names, is_given)) return true;
  std::vector<double> names;
  bool are_whole = true;
  bool have_fractions_below = true;
  bool dwarf_values = true;
  for (size_t column = 0; column < cells.size() && rows_.size() > 1; ++column) {
    if (cells[column].empty()) continue;
    const std::optional<double> name = real_in(cells[column]);
    if (!name) return false;
    names.push_back(*name);
    are_whole = are_whole && cells[column].find_first_not_of("0123456789") == kNone;
    double largest = 0;
    bool has_fraction = false;
    for (const CsvRow& row : std::span(rows_).subspan(1)) {
      if (column >= row.cells.size()) continue;
      has_fraction = has_fraction || row.cells[column].find_first_of(".,e") != kNone;
      largest = std::max(largest, std::abs(real_in(row.cells[column]).value_or(0)));
    }
    have_fractions_below = have_fractions_below && has_fraction;
    dwarf_values = dwarf_values && largest > 0 && *name > 100 * largest;
  }
  const auto is_ordered = [&](auto order) { return std::ranges::adjacent_find(names, order) == names.end(); };
  if (names.empty() || !(is_ordered(std::greater_equal()) || is_ordered(std::less_equal()))) return false;
  const bool count_from_zero =
      are_whole && names.front() == 0 && names.back() + 1 == static_cast<double>(names.size());
  if (count_from_zero && cells[0].empty() && !rows_[1].cells[0].empty())
    return true;  // beside the rows' names

  const bool are_years = are_whole && std::ranges::min(names) >= 1900 && std::ranges::max(names) <= 2100;
  const bool may_be_names =
      names.size() == 1 ? have_fractions_below && (count_from_zero || are_years)
                        : count_from_zero || are_years || dwarf_values || (are_whole && have_fractions_below);
  if (!may_be_names || (options.rows_expected == std::ssize(rows_) && options.rows_expected > 1))
    return false;
  fail(
      "{}: line {} may be data, or a header whose names are numbers\n  say which with --header yes or "
      "--header no",
      origin_, rows_[0].line);
}

// A row is left out only if it cannot be data that has a mistake in it: it has no number, or is a short
// remark such as "Rows:,5" above a row that has none.
void Table::take_heading(const CsvOptions& options) {
  if (options.header == false) return;
  size_t count = 0;
  int64_t widest_remark = 0;
  std::vector<int64_t> widths;  // the filled cells of each row so far
  for (size_t i = 0; i < rows_.size(); ++i) {
    const std::vector<std::string>& cells = rows_[i].cells;
    const auto first = std::ranges::find_if(cells, [](const auto& cell) { return !cell.empty(); });
    if (first == cells.end()) break;
    const int64_t width = widths.emplace_back(filled(rows_[i]));
    const bool has_number = std::ranges::any_of(cells, is_number);
    if (has_number && (is_value(*first) || width > 2)) break;
    // Among units, "-" is none. "Na" may name a column, but not below a row that names them all.
    const auto is_gap = [](const std::string& cell) { return cell != "-" && means_missing(cell); };
    const bool follows_names = count > 0 && widths[count - 1] >= width;
    if (follows_names && std::ranges::any_of(cells, is_gap)) break;
    if (has_number) {
      widest_remark = std::max(widest_remark, width);
    } else if (std::ranges::count_if(cells, is_value) == width) {
      break;
    } else if (width > widest_remark) {
      count = i + 1;
    }
  }
  // Names that are numbers can follow only a title, which has one cell.
  const auto is_title = [](const CsvRow& row) {
    return filled(row) == 1 && (row.cells.size() != 2 || !row.cells[0].empty());
  };
  std::vector<CsvRow> heading(rows_.begin(), rows_.begin() + static_cast<int64_t>(count));
  const bool lacks_names =
      heading.empty() || (std::ranges::all_of(heading, is_title) && filled(rows_.back()) > 1);
  rows_.erase(rows_.begin(), rows_.begin() + std::ssize(heading));
  if (rows_.empty()) return;
  const bool takes_numbers = lacks_names && (options.header || starts_with_names(options));
  if (takes_numbers) {
    heading.push_back(rows_[0]);
    rows_.erase(rows_.begin());
  }
  if (heading.empty() || rows_.empty()) return;

  // Of a title, group names, names and units, the names are the first of the fullest rows.
  widths.resize(count);
  const CsvRow& names =
      takes_numbers ? heading.back() : heading[std::ranges::max_element(widths) - widths.begin()];
  if (filled(names) + 1 >= filled(rows_[0]) && (!lacks_names || takes_numbers)) header_ = names.cells;
  note_(heading.size() == 1 ? fmt::format("{}: line {} is taken as a heading", origin_, heading[0].line)
                            : fmt::format("{}: lines {} to {} are taken as headings", origin_,
                                          heading[0].line, heading.back().line));
}

void Table::trim_columns() {
  size_t first = kNone;
  size_t end = 1;
  const auto cover = [&](const std::vector<std::string>& cells) {
    for (size_t i = 0; i < cells.size(); ++i) {
      if (cells[i].empty()) continue;
      first = std::min(first, i);
      end = std::max(end, i + 1);
    }
  };
  for (const CsvRow& row : rows_) cover(row.cells);
  const size_t data_end = end;
  cover(header_);
  if (first == kNone) first = 0;
  for (const CsvRow& row : rows_) {
    if (row.cells.size() >= end) continue;
    if (end > data_end && row.cells.size() >= data_end)
      fail("{}: the header has {} columns, but line {} has {}", origin_, end, row.line, row.cells.size());
    const CsvRow& longest =
        *std::ranges::max_element(rows_, {}, [](const CsvRow& r) { return r.cells.size(); });
    fail("{}: line {} has {} columns, but line {} has {}{}", origin_, row.line, row.cells.size(),
         longest.line, longest.cells.size(),
         separator_ == ','
             ? "\n  if numbers hold commas, separate them with semicolons; above a single column, write sep=;"
             : "");
  }
  if (!header_.empty() && header_.size() < end) {
    fail("{}: the header has {} columns, but line {} has {}{}", origin_, header_.size(), rows_[0].line, end,
         separator_ == ',' ? "\n  if the commas are decimal marks, start the file with the line sep=;" : "");
  }
  if (end - first > 1 && !header_.empty() && (header_[first].empty() || header_[first] == "Unnamed: 0")) {
    note_(fmt::format("{}: column {} has no name, so it is taken as the rows' names", origin_, ++first));
  }
  const auto trim = [&](std::vector<std::string>& cells) {
    cells.resize(end);
    cells.erase(cells.begin(), cells.begin() + static_cast<int64_t>(first));
  };
  for (CsvRow& row : rows_) trim(row.cells);
  if (!header_.empty()) trim(header_);
  columns_dropped_ = first;
}

std::string Table::place(const CsvRow& row, size_t column) const {
  return fmt::format("line {}, column {}{}", row.line, columns_dropped_ + column + 1,
                     header_.empty() ? "" : " (" + quote(header_[column]) + ")");
}

Table::Marks Table::marks_in(std::span<const size_t> columns) const {
  Marks marks;
  for (const CsvRow& row : rows_) {
    for (const size_t column : columns) {
      const std::string& cell = row.cells[column];
      const size_t mark = cell.find_first_of(".,");
      if (mark == kNone) continue;
      const bool is_like_earlier = !(cell[mark] == '.' ? marks.point : marks.comma).empty() &&
                                   cell.find_first_of(".,", mark + 1) == kNone;
      if (is_like_earlier) continue;
      const bool point = parse_number(cell, DecimalMark::Point).has_value();
      const bool comma = parse_number(cell, DecimalMark::Comma).has_value();
      // Whoever separates with commas or spaces does not write 1.234 for a thousand and more.
      const bool is_plain = (separator_ == ',' || separator_ == ' ') && cell.find(',') == kNone;
      std::string& witness = point && comma ? marks.either : (point ? marks.point : marks.comma);
      if (witness.empty() && (point || comma) && !(point && comma && is_plain))
        witness = fmt::format("{} has {}", place(row, column), quote(cell));
    }
  }
  return marks;
}

// "0,5" or "1,234.5" decides, and "1,234" does not. Other columns are asked only if these cannot say.
DecimalMark Table::decimal_mark(std::span<const size_t> columns) const {
  if (decimal_) return *decimal_;
  const Marks own = marks_in(columns);
  if (!own.point.empty() && !own.comma.empty())
    fail("{} has both decimal points and decimal commas: {}, and {}", origin_, own.point, own.comma);
  if (!own.point.empty() || !own.comma.empty())
    return own.point.empty() ? DecimalMark::Comma : DecimalMark::Point;

  std::vector<size_t> every(width());
  std::iota(every.begin(), every.end(), 0);
  const Marks all = marks_in(every);
  if (all.point.empty() != all.comma.empty())
    return all.point.empty() ? DecimalMark::Comma : DecimalMark::Point;
  if (own.either.empty()) return DecimalMark::Point;
  fail(
      "{}: {}, whose mark may be decimal or may part thousands\n"
      "  say which is decimal with --decimal point or --decimal comma",
      origin_, own.either);
}

Tensor Table::numbers(std::span<const size_t> columns, std::span<const std::string> names) const {
  const DecimalMark mark = decimal_mark(columns);
  std::map<std::string_view, int64_t> positions;
  for (int64_t i = 0; i < std::ssize(names); ++i) positions.emplace(names[i], i);
  std::vector<Number> numbers;
  numbers.reserve(rows_.size() * columns.size());
  for (const CsvRow& row : rows_) {
    for (const size_t column : columns) {
      const std::string& cell = row.cells[column];
      const auto named = positions.find(cell);
      const auto number = named != positions.end() ? Number{static_cast<double>(named->second), named->second}
                                                   : parse_number(cell, mark);
      if (!number) {
        fail("{}: {} {}, but a number is expected\n  {}", origin_, place(row, column),
             cell.empty() ? "is empty" : "has " + quote(cell.substr(0, 60)),
             cell.empty() || means_missing(cell)
                 ? "write nan for a missing value, if the model takes those"
                 : "correct it, or leave its column out with --columns; for a header, give --header yes");
      }
      numbers.push_back(*number);
    }
  }
  return tensor_of(numbers, {std::ssize(rows_), std::ssize(columns)});
}

std::string csv_cell(std::string_view text) {
  const std::string plain = printable(text);
  // Spreadsheets may drop the spaces before a formula, and some take the wide forms of its signs.
  const auto starts = [text = trimmed(plain)](std::string_view sign) { return text.starts_with(sign); };
  const bool is_formula = std::ranges::any_of(std::array{"=", "+", "-", "@", "＝", "＋", "－", "＠"}, starts);
  std::string cell = is_formula && !parse_number(plain) ? "'" : "";
  for (const char c : plain) cell += c == '"' ? "\"\"" : std::string(1, c);
  return cell.find_first_of("\",;|# ") != kNone || cell.empty() ? '"' + cell + '"' : cell;
}

}  // namespace mlpk
