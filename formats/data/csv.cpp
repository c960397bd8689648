#include "formats/data/csv.h"

#include <csv.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <tuple>
#include <utility>

#include "formats/base/error.h"
#include "formats/base/file_limits.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"

namespace mlpk {
namespace {

constexpr size_t kNone = std::string_view::npos;

// How many numbers a separator leaves. None unless it divides half of the rows that count.
std::optional<int64_t> numbers_left(std::string_view text, char separator, const std::string& origin,
                                    bool needs_digits) {
  std::vector<CsvRow> rows;
  CsvSplitter(separator, origin).split(text, rows);
  const auto has_digit = [](const std::string& cell) { return cell.find_first_of("0123456789") != kNone; };
  if (needs_digits)
    std::erase_if(rows, [&](const CsvRow& row) { return std::ranges::none_of(row.cells, has_digit); });
  const auto divided = std::ranges::count_if(rows, [](const CsvRow& row) { return row.cells.size() > 1; });
  int64_t numbers = 0;
  for (const CsvRow& row : rows) numbers += std::ranges::count_if(row.cells, is_number);
  return divided > 0 && 2 * divided >= std::ssize(rows) ? std::optional(numbers) : std::nullopt;
}

std::vector<CsvRow> split_all(std::string_view text, char separator, const std::string& origin) {
  std::vector<CsvRow> rows;
  CsvSplitter splitter(separator, origin);
  splitter.split(text, rows);
  splitter.finish();
  return rows;
}

}  // namespace

std::optional<double> real_in(const std::string& cell) {
  std::optional<Number> number = parse_number(cell, DecimalMark::Point);
  if (!number) number = parse_number(cell, DecimalMark::Comma);
  return number ? std::optional(number->real) : std::nullopt;
}

bool is_spreadsheet_error(std::string_view text) {
  if (!text.starts_with('#')) return false;
  const size_t end = text.find_first_not_of("#ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");
  return text.starts_with("#N/A") || text.starts_with("#NV") || (text.starts_with("###") && end == kNone) ||
         (end != kNone && end > 1 && (text[end] == '!' || text[end] == '?'));
}

int64_t filled(const CsvRow& row) { return std::ranges::count(row.cells, false, &std::string::empty); }

CsvSplitter::CsvSplitter(char separator, std::string origin, bool has_strings)
    : separator_(separator),
      has_strings_(has_strings),
      origin_(std::move(origin)),
      parser_(new csv_parser, [](csv_parser* parser) {
        csv_free(parser);
        delete parser;
      }) {
  csv_init(parser_.get(), CSV_REPALL_NL);
  csv_set_delim(parser_.get(), separator);
  csv_set_blk_size(parser_.get(), size_t{1} << 16);
  if (has_strings) csv_set_space_func(parser_.get(), [](unsigned char) { return 0; });
}

bool CsvSplitter::is_comment(std::string_view line) {
  if ((!line.starts_with('#') || is_spreadsheet_error(line)) && !line.starts_with("```")) return false;
  // A number after the mark makes it a row that is commented out, or one whose first cell is like "#12".
  if (line.size() > 1 && std::isdigit(static_cast<unsigned char>(line[1])) != 0 &&
      line.find(separator_) != kNone)
    gap_ = {line_, 1 + std::ranges::count(line, separator_)};
  return true;
}

void CsvSplitter::parse(std::string_view line) {
  const auto on_cell = [](void* text, size_t size, void* context) {
    auto& self = *static_cast<CsvSplitter*>(context);
    const std::string_view whole(static_cast<const char*>(text), size);
    const std::string_view cell = self.has_strings_ ? whole : trimmed(whole);
    if ((self.separator_ != ' ' || !cell.empty()) && self.row_.cells.size() <= kMaxCsvCells)
      self.row_.cells.emplace_back(cell);
  };
  const auto on_row = [](int /*ending*/, void* context) {
    static_cast<CsvSplitter*>(context)->is_open_ = false;
  };
  std::string text = std::string(line) + '\n';
  if (separator_ == ' ') std::ranges::replace(text, '\t', ' ');
  is_open_ = true;
  if (csv_parse(parser_.get(), text.data(), text.size(), on_cell, on_row, this) != text.size())
    throw std::bad_alloc();
  if (row_.cells.size() > kMaxCsvCells)
    fail("{}: line {} has more than {} cells\n  save it with numpy.save", origin_, row_.line, kMaxCsvCells);
}

void CsvSplitter::split(std::string_view lines, std::vector<CsvRow>& rows) {
  for (; !lines.empty(); ++line_) {
    std::string_view line = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
    if (!is_open_) {
      if (has_strings_ && line.find_first_not_of(' ') == kNone) line = {};
      if (!has_strings_ && is_comment(trimmed(line))) continue;
      row_ = {line_};
      if (!rows.empty()) row_.cells.reserve(std::min(rows.back().cells.size(), line.size()));
    }
    parse(line);
    if (is_open_) continue;
    if (row_.cells.empty()) row_.cells.emplace_back();
    if (filled(row_) > 0 || trimmed(line) == "\"\"") {  // pandas's lone missing value
      std::tie(row_.gap, row_.gap_cells) = std::exchange(gap_, {});
      rows.push_back(std::move(row_));
    } else if (row_.cells.size() >= gap_.second) {
      gap_ = {row_.line, row_.cells.size()};
    }
  }
}

void CsvSplitter::finish() const {
  if (is_open_)
    fail("{}: line {} has a quote that is not closed, or text after a closing one", origin_, row_.line);
}

char find_separator(std::string_view& text, const std::string& origin, bool spaces_may_separate) {
  const std::string_view first = text.substr(0, text.find('\n'));
  const size_t quoted = first.starts_with('"') ? 1 : 0;
  if (first.size() > quoted + 4 && lower_case(first.substr(quoted, 4)) == "sep=") {  // as Excel reads it
    text.remove_prefix(first.size());
    return first[quoted + 4];
  }
  constexpr int kLinesTried = 200;
  size_t end = 0;
  for (int line = 0; line < kLinesTried && end != kNone; ++line) end = text.find('\n', end + 1);
  const auto numbers = [&](char separator) {
    return numbers_left(text.substr(0, end), separator, origin, spaces_may_separate);
  };
  char best = ',';
  std::optional<int64_t> most;
  for (const char separator : {'\t', ';', '|', ','}) {
    const std::optional<int64_t> count = numbers(separator);
    if (count > most) std::tie(best, most) = std::pair(separator, count);
  }
  return spaces_may_separate && most.value_or(0) == 0 && numbers(' ') > 0 ? ' ' : best;
}

char separator_around(std::string_view& text, const std::vector<std::string>& names,
                      const std::string& origin) {
  const size_t size = text.size();
  const char by_numbers = find_separator(text, origin, false);
  if (text.size() < size) return by_numbers;
  constexpr size_t kHeadBytes = 1 << 14;
  const std::string_view head = text.substr(0, kHeadBytes);
  for (const std::string_view line : split(head, "\n")) {
    for (const char separator : {',', '\t', ';', '|'}) {
      const std::vector<std::string_view> cells = split(line, std::string{separator, '"', '['});
      const auto is_name = [&](std::string_view cell) {
        return contains(names, loose_name(cell), loose_name);
      };
      if (std::ranges::any_of(cells, is_name) && line.find(separator) != kNone) return separator;
    }
    if (contains(names, loose_name(line), loose_name)) return ',';
  }
  return by_numbers;
}

std::vector<CsvRow> split_names(std::string_view text, const std::string& origin) {
  const char separator = find_separator(text, origin, false);
  return split_all(text, separator, origin);
}

std::vector<std::string> split_list(const std::string& text, const std::string& origin) {
  // The empty first cell keeps a name that starts with # from being a comment.
  const std::vector<CsvRow> rows = split_all("," + text, ',', origin);
  if (rows.size() != 1) return {};
  return {rows[0].cells.begin() + 1, rows[0].cells.end()};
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
