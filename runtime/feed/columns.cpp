#include "runtime/feed/columns.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/package/features.h"
#include "formats/package/strings.h"
#include "runtime/feed/shapes.h"

namespace mlpk::feed {
namespace {

using Columns = std::vector<size_t>;

std::optional<int64_t> whole_number(std::string_view text) {
  const auto number = parse_number(text);
  return number ? number->whole : std::nullopt;
}

// The columns of that name. The spelling may differ where none has the exact one.
Columns named(const Table& table, const Columns& among, std::string_view name) {
  Columns exact;
  Columns loose;
  for (const size_t column : table.header().empty() ? Columns{} : among) {
    if (table.header()[column] == name) exact.push_back(column);
    if (loose_name(table.header()[column]) == loose_name(name)) loose.push_back(column);
  }
  return exact.empty() ? loose : exact;
}

Columns chosen(const Table& table, const Values& wanted, const std::string& origin) {
  Columns all(table.width());
  std::iota(all.begin(), all.end(), 0);
  if (wanted.empty()) return all;
  Columns columns;
  for (const std::string& text : wanted) {
    const Columns found = named(table, all, text);
    if (found.size() > 1)
      fail("{} has {} columns called {}\n  give --columns their numbers", origin, found.size(), quote(text));
    const size_t dash = text.find('-');
    const auto first = whole_number(text.substr(0, dash));
    const auto last = dash == std::string::npos ? first : whole_number(text.substr(dash + 1));
    if (!first || !last) {
      if (found.empty())
        fail("{} has no column {}{}", origin, quote(text), suggest_and_list(text, table.header(), "columns"));
      columns.push_back(found[0]);
      continue;
    }
    const auto skipped = static_cast<int64_t>(table.columns_left_out());
    if (*first <= skipped || *last < *first || *last > skipped + std::ssize(all))
      fail("--columns has {}, but {} has data in the columns {} to {}", text, origin, skipped + 1,
           skipped + all.size());
    for (int64_t number = *first; number <= *last; ++number) columns.push_back(number - skipped - 1);
  }
  return columns;
}

// NAME[0], NAME[1]... are put in the order of their indices.
Columns columns_of(const manifest::Port& port, const Table& table, const Columns& among,
                   const std::string& origin) {
  Columns columns = named(table, among, port.name);
  const std::optional<int64_t> size = row_size(port);
  if (columns.size() > 1) fail("{} has {} columns called {}", origin, columns.size(), quote(port.name));
  if (!columns.empty() || table.header().empty()) return size.value_or(1) == 1 ? columns : Columns{};
  const std::string prefix = port.name + "[";
  for (const size_t column : among) {
    if (table.header()[column].starts_with(prefix) && table.header()[column].ends_with(']'))
      columns.push_back(column);
  }
  const auto index = [&](size_t column) {
    const std::string& name = table.header()[column];
    return whole_number(std::string_view(name).substr(prefix.size(), name.size() - prefix.size() - 1));
  };
  const auto is_index = [&](size_t column) { return index(column).has_value(); };
  if (std::ranges::all_of(columns, is_index)) std::ranges::sort(columns, {}, index);
  return columns;
}

std::string names_text(const Table& table, const Columns& columns) {
  constexpr size_t kShown = 4;
  Values names;
  for (const size_t column : std::span(columns).first(std::min(columns.size(), kShown)))
    names.push_back(quote(table.header()[column]));
  if (columns.size() > kShown) names.push_back(fmt::format("and {} more", columns.size() - kShown));
  return joined(names);
}

// Whether columns of these names are meant for the port's features.
bool is_table_for(const manifest::Port& port, std::span<const manifest::Port> ports, const Values& columns) {
  if (port.features.empty() || columns.empty()) return false;
  std::set<std::string> names;
  for (const std::string& column : columns) names.insert(loose_name(column));
  if (std::ranges::any_of(port.features,
                          [&](const std::string& name) { return names.contains(loose_name(name)); }))
    return true;
  // pandas numbers the columns that have no names.
  size_t number = 0;
  if (std::ranges::all_of(columns, [&](const std::string& name) { return name == std::to_string(number++); }))
    return false;
  const auto is_named = [&](const manifest::Port& other) {
    return names.contains(loose_name(other.name)) || columns[0].starts_with(other.name + "[");
  };
  return std::ranges::none_of(ports, is_named) &&
         (ports.size() == 1 || columns.size() == port.features.size());
}

struct Selection {
  std::string port;  // empty if the table is for any
  Columns columns;
  Values names;  // that its cells may hold
  bool are_strings = false;
};

// A part fills whole batches, and has more numbers than a call takes, so that it cannot pass for one call's.
size_t rows_per_part(const std::vector<Selection>& selections, std::span<const manifest::Port> ports,
                     size_t width) {
  constexpr int64_t kCells = int64_t{1} << 17;
  constexpr int64_t kMostRows = int64_t{1} << 30;
  int64_t batch = 1;
  int64_t rows = std::min<int64_t>(kCells / static_cast<int64_t>(width), 8192);
  for (const Selection& selection : selections) {
    for (const manifest::Port& port : ports) {
      if (!selection.port.empty() && selection.port != port.name) continue;
      if (has_rows(port))
        batch = std::min(std::lcm(batch, std::clamp<int64_t>(port.max_shape[0], 1, kMostRows)), kMostRows);
      rows =
          std::max(rows, std::min(element_count(port.max_shape) / std::ssize(selection.columns), kMostRows));
    }
  }
  return (rows / batch + 1) * batch;
}

std::vector<Given> first_parts(const std::shared_ptr<Table>& table, const std::vector<Selection>& selections,
                               std::span<const manifest::Port> ports, const std::string& origin) {
  const size_t rows = rows_per_part(selections, ports, table->width());
  table->next_part(rows);
  std::vector<Given> all;
  for (const Selection& selection : selections) {
    const auto read = [table, selection] {
      return selection.are_strings ? table->strings(selection.columns)
                                   : table->numbers(selection.columns, selection.names);
    };
    all.push_back(
        {.form = Form::Text, .stored = {selection.port, read()}, .origin = origin, .is_table = true});
    if (table->has_more()) all.back().parts = Given::Parts{table, rows, read};
  }
  return all;
}

}  // namespace

std::vector<Given> read_json_columns(const JsonTable& table, const std::string& origin, Form form,
                                     std::span<const manifest::Port> ports) {
  const auto takes_features = [&](const manifest::Port& port) {
    return std::ranges::count(table.columns(), port.name) == 0 && is_table_for(port, ports, table.columns());
  };
  std::vector<Given> all;
  if (std::ranges::none_of(ports, takes_features)) return all;
  for (const manifest::Port& port : ports) {
    const auto own = std::ranges::find(table.columns(), port.name);
    if (!takes_features(port) && own == table.columns().end()) continue;
    const Columns columns = takes_features(port)
                                ? find_features(port, table.columns(), origin)
                                : Columns{static_cast<size_t>(own - table.columns().begin())};
    all.push_back({.form = form,
                   .stored = {port.name, table.cells(columns, holds_strings(port))},
                   .origin = origin,
                   .is_table = true});
  }
  return all;
}

std::vector<Given> read_columns(const Bytes& bytes, const std::string& origin,
                                std::span<const manifest::Port> ports, const Reading& reading) {
  CsvOptions options = reading.csv;
  if (ports.size() == 1 && !ports[0].shape.empty())
    options.rows_expected = fixed_size(ports[0], 0).value_or(0);
  for (const manifest::Port& port : ports) {
    options.names.insert(options.names.end(), port.features.begin(), port.features.end());
    if (!holds_strings(port)) continue;
    options.text_names.push_back(port.name);
    options.text_names.insert(options.text_names.end(), port.features.begin(), port.features.end());
  }
  // A table that is for one input of numbers among several need not name any string.
  if (ports.size() > 1 && std::ranges::none_of(options.text_names, [&](const std::string& name) {
        return loose_name(bytes.text().substr(0, 1 << 16)).find(loose_name(name)) != std::string::npos;
      }))
    options.text_names.clear();
  const auto shared = std::make_shared<Table>(bytes, origin, options, reading.note);
  const Table& table = *shared;
  const Columns columns = chosen(table, reading.columns, origin);

  std::vector<Selection> all;
  Columns unused = columns;
  for (const manifest::Port& port : ports) {
    Columns own = columns_of(port, table, unused, origin);
    if (own.empty() && reading.columns.empty() && is_table_for(port, ports, table.header()))
      own = find_features(port, table.header(), origin);
    if (own.empty()) continue;
    const bool holds_names = own.size() == 1 && is_integer(port.dtype);
    all.push_back({port.name, own, holds_names ? port.labels : Values{}, holds_strings(port)});
    const std::set taken(own.begin(), own.end());
    std::erase_if(unused, [&](size_t column) { return taken.contains(column); });
  }
  if (all.empty()) {
    if (!table.header().empty() && reading.columns.empty() && columns.size() > 1)
      reading.note(
          fmt::format("{}: the package has no --features, so the columns are taken in the file's order: {}",
                      origin, names_text(table, columns)));
    return first_parts(shared, {{"", columns, {}, ports.size() == 1 && holds_strings(ports[0])}}, ports,
                       origin);
  }
  if (!unused.empty())
    reading.note(fmt::format("{}: no use is made of {}", origin, names_text(table, unused)));
  return first_parts(shared, all, ports, origin);
}

}  // namespace mlpk::feed
