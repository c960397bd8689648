#include "formats/data/table.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <numeric>

#include "formats/base/error.h"
#include "formats/base/paging.h"
#include "formats/base/suggest.h"
#include "formats/tensor/text.h"

namespace mlpk {
namespace {

using namespace std::string_view_literals;

constexpr size_t kNowhere = std::string_view::npos;

// Of text that is decoded and split at a time. A row of one digit takes some fifty times its size.
constexpr size_t kPieceBytes = size_t{1} << 18;

// The headings and the columns are found in this much.
constexpr size_t kLeadBytes = size_t{1} << 20;

bool means_missing(std::string_view cell) {
  constexpr std::array kWords = {"n/a"sv, "na"sv, "<na>"sv, "null"sv, "none"sv, "-"sv, "?"sv};
  return is_spreadsheet_error(cell) || std::ranges::count(kWords, lower_case(cell)) > 0;
}

// Whether a cell is a number or a failed attempt at one, such as "12 kg". A row of those is no heading.
bool is_value(const std::string& cell) {
  const size_t start = cell.find_first_not_of("+-($.");
  return is_number(cell) || means_missing(cell) ||
         (start != kNowhere && std::isdigit(static_cast<unsigned char>(cell[start])) != 0);
}

}  // namespace

Table::Table(Bytes bytes, std::string origin, const CsvOptions& options, Notes note)
    : bytes_(std::move(bytes)),
      origin_(std::move(origin)),
      note_(std::move(note)),
      decimal_(options.decimal),
      text_names_(options.text_names) {
  constexpr size_t kLeadRows = 16;
  while (position_ < bytes_.size() && (position_ < kLeadBytes || rows_.size() < kLeadRows)) read_on(rows_);
  if (!rows_.empty() && text_names_.empty()) take_heading(options);
  if (!rows_.empty() && !text_names_.empty()) take_named_header(options);
  if (rows_.empty()) fail("{} has no row of numbers", origin_);
  for (const CsvRow& row : rows_) refuse_gap(row, &row == rows_.data());
  find_columns();
  for (CsvRow& row : rows_) admit(row);
}

void Table::read_on(std::vector<CsvRow>& rows) {
  const std::string_view all = bytes_.text();
  size_t end = std::min(all.find_first_of("\r\n", position_ + kPieceBytes), all.size());
  end = std::min(all.find_first_not_of("\r\n", end), all.size());
  std::string_view text = all.substr(position_, end - position_);
  // Most of a table is digits, which decoding would only copy.
  std::string decoded;
  if (std::ranges::count_if(text, [](char c) { return c != '\n' && (c < ' ' || c > '~'); }) > 0)
    text = decoded = decode_text(text, origin_, splitter_ ? splitter_->next_line() : 1);
  if (!splitter_)
    splitter_.emplace(separator_ = text_names_.empty() ? find_separator(text, origin_)
                                                       : separator_around(text, text_names_, origin_),
                      origin_, !text_names_.empty());
  splitter_->split(text, rows);
  if (end == all.size()) splitter_->finish();
  // Reading one page maps its neighbours too, so those just behind are left.
  if (position_ >= 2 * kLeadBytes)
    discard_pages(bytes_.span().subspan(position_ - kLeadBytes, std::min(end - position_, kLeadBytes / 2)));
  position_ = end;
}

std::vector<CsvRow> Table::read_rows(size_t least) {
  std::vector<CsvRow> rows;
  while (position_ < bytes_.size() && rows.size() < least) read_on(rows);
  for (CsvRow& row : rows) {
    refuse_gap(row, false);
    admit(row);
  }
  return rows;
}

void Table::next_part(size_t count) {
  const auto lacking = [&](size_t used) { return 2 * count - std::min(2 * count, rows_.size() - used); };
  if (ahead_.valid()) std::ranges::move(ahead_.get(), std::back_inserter(rows_));
  std::ranges::move(read_rows(lacking(part_)), std::back_inserter(rows_));
  if (position_ < bytes_.size())
    ahead_ = std::async(std::launch::async, &Table::read_rows, this, lacking(part_ + count));
  rows_.erase(rows_.begin(), rows_.begin() + static_cast<int64_t>(part_));
  part_ = rows_.size() / 2 < count ? rows_.size() : count;
}

// Leaving such a row out would move every later result up. A blank line is a row only where there is one
// column.
void Table::refuse_gap(const CsvRow& row, bool is_first) const {
  if (row.gap == 0 || (is_first && header_.empty())) return;
  if (row.gap_cells == 1 && (is_first || row.cells.size() > 1)) return;
  fail(
      "{}: line {} is a row without values, and leaving it out would shift the results\n"
      "  remove it, or write nan for each missing value, if the model takes those",
      origin_, row.gap);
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
    are_whole = are_whole && cells[column].find_first_not_of("0123456789") == kNowhere;
    double largest = 0;
    bool has_fraction = false;
    for (const CsvRow& row : std::span(rows_).subspan(1)) {
      if (column >= row.cells.size()) continue;
      has_fraction = has_fraction || row.cells[column].find_first_of(".,e") != kNowhere;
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

void Table::take_named_header(const CsvOptions& options) {
  constexpr size_t kMostHeadings = 16;
  if (options.header == false) return;
  const auto is_name = [&](const std::string& cell) {
    return contains(text_names_, loose_name(cell.substr(0, cell.find('['))), loose_name);
  };
  const std::span first = std::span(rows_).first(std::min(rows_.size(), kMostHeadings));
  const auto found =
      std::ranges::find_if(first, [&](const CsvRow& row) { return std::ranges::any_of(row.cells, is_name); });
  if (found == first.end() && !options.header) {
    fail(
        "{} has no column {}, so line {} may be strings or a header{}\n  name the column so, or give "
        "--header yes or --header no",
        origin_, quote(text_names_[0]), rows_[0].line, did_you_mean(text_names_[0], rows_[0].cells));
  }
  const auto position = found == first.end() ? 0 : found - first.begin();
  header_ = mapped<std::string>(rows_[position].cells, [](const std::string& cell) { return trimmed(cell); });
  rows_.erase(rows_.begin(), rows_.begin() + position + 1);
}

void Table::find_columns() {
  size_t first = kNowhere;
  size_t end = 1;
  const auto cover = [&](const std::vector<std::string>& cells, int64_t line) {
    for (size_t i = 0; i < cells.size(); ++i) {
      if (cells[i].empty()) continue;
      first = std::min(first, i);
      if (i >= end) widest_line_ = line;
      end = std::max(end, i + 1);
    }
  };
  widest_line_ = rows_[0].line;
  for (const CsvRow& row : rows_) cover(row.cells, row.line);
  cover(header_, 0);
  first_filled_ = first = first == kNowhere ? 0 : first;
  if (!header_.empty() && header_.size() < end) {
    fail("{}: the header has {} columns, but line {} has {}{}", origin_, header_.size(), widest_line_, end,
         separator_ == ',' ? "\n  if the commas are decimal marks, start the file with the line sep=;" : "");
  }
  if (end - first > 1 && !header_.empty() && (header_[first].empty() || header_[first] == "Unnamed: 0"))
    note_(fmt::format("{}: column {} has no name, so it is taken as the rows' names", origin_, ++first));
  columns_dropped_ = first;
  width_ = end - first;
  if (!header_.empty())
    header_ = {header_.begin() + static_cast<int64_t>(first), header_.begin() + static_cast<int64_t>(end)};
}

// Leaves the row with the table's columns.
void Table::admit(CsvRow& row) const {
  std::vector<std::string>& cells = row.cells;
  const size_t end = columns_dropped_ + width_;
  while (cells.size() > end && cells.back().empty()) cells.pop_back();
  if (cells.size() != end && widest_line_ == 0)
    fail("{}: the header has {} columns, but line {} has {}", origin_, end, row.line, cells.size());
  if (cells.size() != end) {
    fail("{}: line {} has {} columns, but line {} has {}{}", origin_, row.line, cells.size(), widest_line_,
         end,
         separator_ == ','
             ? "\n  if numbers hold commas, separate them with semicolons; above a single column, write sep=;"
             : "");
  }
  if (!std::ranges::all_of(std::span(cells).first(first_filled_), &std::string::empty))
    fail("{}: line {} has a value before column {}, where the first rows start", origin_, row.line,
         first_filled_ + 1);
  cells.erase(cells.begin(), cells.begin() + static_cast<int64_t>(columns_dropped_));
}

std::string Table::place(const CsvRow& row, size_t column) const {
  return fmt::format("line {}, column {}{}", row.line, columns_dropped_ + column + 1,
                     header_.empty() ? "" : " (" + quote(header_[column]) + ")");
}

Table::Marks Table::marks_in(std::span<const size_t> columns) const {
  Marks marks;
  for (const CsvRow& row : std::span(rows_).first(part_)) {
    for (const size_t column : columns) {
      const std::string& cell = row.cells[column];
      const size_t mark = cell.find_first_of(".,");
      if (mark == kNowhere) continue;
      const bool is_like_earlier = !(cell[mark] == '.' ? marks.point : marks.comma).empty() &&
                                   cell.find_first_of(".,", mark + 1) == kNowhere;
      if (is_like_earlier) continue;
      const bool point = parse_number(cell, DecimalMark::Point).has_value();
      const bool comma = parse_number(cell, DecimalMark::Comma).has_value();
      // Whoever separates with commas or spaces does not write 1.234 for a thousand and more.
      const bool is_plain = (separator_ == ',' || separator_ == ' ') && cell.find(',') == kNowhere;
      std::string& witness = point && comma ? marks.either : (point ? marks.point : marks.comma);
      if (witness.empty() && (point || comma) && !(point && comma && is_plain))
        witness = fmt::format("{} has {}", place(row, column), quote(cell));
    }
  }
  return marks;
}

// "0,5" or "1,234.5" decides, and "1,234" does not. Other columns are asked only if these cannot say.
DecimalMark Table::decimal_mark(std::span<const size_t> columns) {
  if (decimal_) return *decimal_;
  const Marks own = marks_in(columns);
  if (!own.point.empty() && !own.comma.empty())
    fail("{} has both decimal points and decimal commas: {}, and {}", origin_, own.point, own.comma);
  if (!own.point.empty() || !own.comma.empty()) {
    const DecimalMark mark = own.point.empty() ? DecimalMark::Comma : DecimalMark::Point;
    if (has_more()) decimal_ = mark;  // for the later parts
    return mark;
  }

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

Tensor Table::strings(std::span<const size_t> columns) const {
  std::vector<std::string> cells;
  for (const CsvRow& row : std::span(rows_).first(part_)) {
    for (const size_t column : columns) cells.push_back(row.cells[column]);
  }
  return text_tensor({static_cast<int64_t>(part_), std::ssize(columns)}, cells);
}

Tensor Table::numbers(std::span<const size_t> columns, std::span<const std::string> names) {
  const DecimalMark mark = decimal_mark(columns);
  std::map<std::string_view, int64_t> positions;
  for (int64_t i = 0; i < std::ssize(names); ++i) positions.emplace(names[i], i);
  std::vector<Number> numbers;
  numbers.reserve(part_ * columns.size());
  for (const CsvRow& row : std::span(rows_).first(part_)) {
    for (const size_t column : columns) {
      const std::string& cell = row.cells[column];
      const auto named = positions.find(cell);
      const auto number = named != positions.end()
                              ? Number{static_cast<double>(named->second), named->second}
                              : parse_number(text_names_.empty() ? cell : trimmed(cell), mark);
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
  return tensor_of(numbers, {static_cast<int64_t>(part_), std::ssize(columns)});
}

}  // namespace mlpk
