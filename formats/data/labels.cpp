#include "formats/data/labels.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include <fmt/format.h>
#include "formats/base/error.h"
#include "formats/base/file.h"
#include "formats/base/file_kind.h"
#include "formats/base/file_limits.h"
#include "formats/base/suggest.h"
#include "formats/data/csv.h"
#include "formats/data/json_tensors.h"

namespace mlpk {
namespace {

using namespace std::string_view_literals;
using Names = std::vector<std::string>;
using value::Node;

std::optional<int64_t> index_in(std::string_view text) {
  const auto number = parse_number(trimmed(text));
  const bool is_whole = number && number->real >= 0 && number->real < 1e9 &&
                        text.find_first_of("0123456789") != text.npos &&
                        number->real == static_cast<double>(static_cast<int64_t>(number->real));
  return is_whole ? std::optional(static_cast<int64_t>(number->real)) : std::nullopt;
}

bool is_index(std::string_view text) { return index_in(text).has_value(); }

// The better the word is as the heading of the names, the lower its rank.
size_t heading_rank(std::string_view cell) {
  constexpr std::array kWords = {"displayname"sv, "classname"sv, "labelname"sv, "name"sv,    "names"sv,
                                 "label"sv,       "labels"sv,    "class"sv,     "classes"sv, "category"sv};
  const auto found = std::ranges::find(kWords, loose_name(cell));
  return found == kWords.end() ? std::string::npos : found - kWords.begin();
}

class Reader {
 public:
  Reader(const std::string& origin, std::span<const int64_t> counts, const Notes& note)
      : origin_(origin), counts_(counts), note_(note) {}

  Names from_json(const Node& root) const {
    if (const Node* inner = root.find("id2label")) return from_json(*inner);
    if (root.kind == Node::Kind::Object && root.items.size() == 1 && !index_in(root.items[0].key) &&
        !root.items[0].items.empty()) {
      return from_json(root.items[0]);
    }
    Names names;
    std::vector<std::pair<int64_t, std::string>> indexed;
    for (const Node& item : root.items) {
      // Keras has ["n01440764", "tench"].
      const Node& name = item.kind == Node::Kind::Array && !item.items.empty() ? item.items.back() : item;
      const bool is_text = name.kind == Node::Kind::String;
      if (root.kind == Node::Kind::Array && (is_text || name.kind == Node::Kind::Int)) {
        names.push_back(is_text ? std::string(trimmed(name.text)) : std::to_string(name.integer));
      } else if (is_text && index_in(item.key)) {
        indexed.emplace_back(*index_in(item.key), trimmed(name.text));
      } else if (name.kind == Node::Kind::Int) {
        indexed.emplace_back(name.integer, item.key);
      } else {
        fail("{}: {} is {}\n  expected an array of names, or an object from indices to names", origin_,
             item.key.empty() ? fmt::format("[{}]", names.size()) : quote(item.key),
             value::describe(name.kind));
      }
    }
    return indexed.empty() ? names : in_order(indexed);
  }

  Names from_table(std::vector<CsvRow> rows) const {
    for (CsvRow& row : rows) {
      while (row.cells.size() > 1 && row.cells.back().empty()) row.cells.pop_back();
    }
    if (rows.size() <= 1) return rows.empty() ? Names{} : rows[0].cells;
    const Names& last = rows.back().cells;
    const size_t at = std::ranges::find_if(last, is_index) - last.begin();
    if (at == last.size() || last.size() == 1) return without_indices(rows);

    // What stands above the first index is a title or the header.
    const auto first = std::ranges::find_if(
        rows, [&](const CsvRow& row) { return at < row.cells.size() && is_index(row.cells[at]); });
    size_t column = at + 1 == last.size() ? at - 1 : last.size() - 1;
    size_t best = std::string::npos;
    for (auto heading = rows.begin(); heading != first; ++heading) {
      for (size_t i = 0; i < std::min(heading->cells.size(), last.size()); ++i) {
        if (i == at || heading_rank(heading->cells[i]) >= best) continue;
        best = heading_rank(heading->cells[i]);
        column = i;
      }
    }
    std::vector<std::pair<int64_t, std::string>> indexed;
    for (const CsvRow& row : std::span(first, rows.end())) {
      if (row.cells.size() <= std::max(at, column) || !index_in(row.cells[at]))
        fail("{}: line {} lacks an index in column {} or a name in column {}", origin_, row.line, at + 1,
             column + 1);
      indexed.emplace_back(*index_in(row.cells[at]), row.cells[column]);
    }
    return in_order(indexed);
  }

  Names from_lines(std::string_view text) const {
    Names lines = mapped<std::string>(split(text, "\n"), trimmed);
    while (!lines.empty() && lines.back().empty()) lines.pop_back();
    Names names = lines;
    std::erase(names, "");
    if (const std::optional<Names> ordered = with_indices(names)) return *ordered;
    if (names.size() == 1 && !fits(1)) return from_table(split_names(names[0], origin_));
    if (fits(names.size()) || !fits(lines.size())) return without_heading(names);
    note_(fmt::format("{}: each empty line is taken as a class with no name", origin_));
    return lines;
  }

  bool fits(size_t count) const { return std::ranges::count(counts_, static_cast<int64_t>(count)) > 0; }

 private:
  Names without_heading(Names names) const {
    if (!names.empty() && !fits(names.size()) && fits(names.size() - 1) &&
        heading_rank(names[0]) != std::string::npos)
      names.erase(names.begin());
    return names;
  }

  // With several columns and no index, each row is a list of synonyms.
  Names without_indices(const std::vector<CsvRow>& rows) const {
    Names names;
    for (const CsvRow& row : rows) {
      std::string& name = names.emplace_back();
      for (const std::string& cell : row.cells) name += (name.empty() ? "" : ", ") + cell;
    }
    return without_heading(names);
  }

  // "0 cat", "1: dog". Without a 0 among them, the numbers may be part of the names, as in "1 euro".
  // So they are if only a space follows them, and the rest repeats, as in "2 people" and "3 people".
  std::optional<Names> with_indices(const Names& lines) const {
    std::vector<std::pair<int64_t, std::string>> indexed;
    std::set<std::string_view> rests;
    bool has_only_spaces = true;
    for (const std::string_view line : lines) {
      const size_t gap = line.find_first_not_of("0123456789");
      const size_t name = line.find_first_not_of(" \t:,;", gap);
      if (gap == 0 || name == gap || name == line.npos || !index_in(line.substr(0, gap))) return std::nullopt;
      indexed.emplace_back(*index_in(line.substr(0, gap)), line.substr(name));
      rests.insert(line.substr(name));
      has_only_spaces = has_only_spaces && line.find_first_not_of(' ', gap) == name;
    }
    if (has_only_spaces && rests.size() * 4 <= lines.size() * 3) return std::nullopt;
    const bool is_in_order = std::ranges::is_sorted(indexed);
    std::ranges::sort(indexed);
    for (size_t i = 0; i < indexed.size(); ++i) {
      if (std::cmp_not_equal(indexed[i].first, i)) return std::nullopt;
    }
    if (has_only_spaces && !is_in_order) {
      fail(
          "{}: the lines start with numbers out of order, which may be indices or parts of the names\n"
          "  for indices, put a colon after each; for names, give a JSON array",
          origin_);
    }
    return in_order(indexed);
  }

  Names in_order(const std::vector<std::pair<int64_t, std::string>>& indexed) const {
    std::map<int64_t, std::string> by_index;
    for (const auto& [index, name] : indexed) {
      if (!by_index.emplace(index, name).second) fail("{} names the class {} twice", origin_, index);
    }
    const int64_t base = by_index.contains(0) || !fits(by_index.size()) ? 0 : 1;
    Names names;
    for (const auto& [index, name] : by_index) {
      if (index != base + std::ssize(names))
        fail("{} has no name for the class {}", origin_, base + std::ssize(names));
      names.push_back(name);
    }
    if (base == 1)
      note_(fmt::format("{} counts from 1, so its first name is taken for the class 0", origin_));
    return names;
  }

  const std::string& origin_;
  std::span<const int64_t> counts_;
  const Notes& note_;
};

// "[PAD]" and "{" may also be the first of a model's tokens.
bool is_json(std::string_view text, const std::string& extension) {
  const std::string_view rest = trimmed(text.substr(std::min<size_t>(1, text.size())));
  return extension == ".json" || (text.starts_with('[') && text.ends_with(']') && rest.starts_with('"')) ||
         (text.starts_with('{') && text.ends_with('}'));
}

}  // namespace

Names read_labels(std::string_view bytes, const std::string& origin, std::span<const int64_t> class_counts,
                  const Notes& note) {
  // A pointer or a page may by chance have as many lines as there are classes.
  if (bytes.empty() || bytes.starts_with("version https://") || trimmed(bytes).starts_with("<!") ||
      bytes.starts_with("PK\3\4"))
    refuse_other_kind(bytes, origin, Wanted::Labels);
  if (bytes.size() > kMaxLabelFileBytes) {
    refuse_other_kind(bytes, origin, Wanted::Labels);
    fail("{} has {} bytes, and a file of labels may have {}", origin, bytes.size(), kMaxLabelFileBytes);
  }
  const std::string text = decode_text(bytes, origin);
  const std::string extension = path_extension(origin);
  const Reader reader(origin, class_counts, note);
  Names names;
  if (is_json(trimmed(text), extension)) {
    names = reader.from_json(parse_loose_json(text, origin));
  } else if (extension == ".csv" || extension == ".tsv") {
    names = reader.from_table(split_names(text, origin));
  } else {
    names = reader.from_lines(text);
  }
  if (reader.fits(names.size())) return names;

  refuse_other_kind(bytes, origin, Wanted::Labels);
  const std::string counts = fmt::to_string(fmt::join(class_counts, " or "));
  std::string way_out = "give one label a line, and no heading";
  if (!names.empty() && reader.fits(names.size() - 1))
    way_out = fmt::format("if the first, {}, is a heading or a background class, remove it", quote(names[0]));
  if (reader.fits(names.size() + 1))
    way_out = "if the model's first class is a background, add a line for it";
  fail("{} has {}, but the model has {} classes\n  {}", origin, counted(names.size(), "label"),
       counts.empty() ? "no" : counts, way_out);
}

}  // namespace mlpk
