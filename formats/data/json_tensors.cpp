#include "formats/data/json_tensors.h"

#include <algorithm>
#include <map>
#include <set>

#include "formats/base/error.h"
#include "formats/base/file_limits.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"
#include "formats/data/json_elements.h"
#include "formats/tensor/text.h"
#include "formats/value/json.h"

namespace mlpk {
namespace {

using namespace std::string_view_literals;
using value::Node;
using Kind = Node::Kind;

std::string with_nan_quoted(std::string_view text) {
  std::string result;
  bool in_string = false;
  while (!text.empty()) {
    size_t length = in_string && text[0] == '\\' ? 2 : 1;
    if (text[0] == '"') in_string = !in_string;
    const bool may_be_word = !in_string && (text[0] == 'N' || text[0] == 'I' || text[0] == '-');
    for (const std::string_view word : {"NaN"sv, "Infinity"sv, "-Infinity"sv}) {
      if (may_be_word && text.starts_with(word)) length = word.size();
    }
    const std::string_view quote_mark = may_be_word && length > 1 ? "\"" : "";
    result.append(quote_mark).append(text.substr(0, length)).append(quote_mark);
    text.remove_prefix(std::min(length, text.size()));
  }
  return result;
}

// Whether the first line is a whole array or object, and another follows.
bool has_a_value_a_line(std::string_view text) {
  text = trimmed(text);
  const std::string_view first = trimmed(text.substr(0, text.find('\n')));
  const std::string_view rest = trimmed(text.substr(first.size()));
  if (rest.empty() || rest[0] != first[0] || (first[0] != '[' && first[0] != '{')) return false;
  const char closer = first[0] == '[' ? ']' : '}';
  return first.back() == closer && std::ranges::count(first, first[0]) == std::ranges::count(first, closer);
}

size_t count_values(const Node& node) {
  size_t count = 1;
  for (const Node& item : node.items) count += count_values(item);
  return count;
}

// The elements, where the node gives them beside a shape.
const Node* shaped_data(const Node& node) {
  if (node.kind != Kind::Object || node.find("shape") == nullptr) return nullptr;
  return node.find("data") != nullptr ? node.find("data") : node.find("values");
}

Tensor read_tensor(const Node& node, const std::string& name, const std::string& origin, bool is_text) {
  const Node* data = shaped_data(node);
  ElementReader reader(origin, name);
  reader.of_strings(is_text).add(data != nullptr ? *data : node);
  Tensor tensor = reader.tensor();
  if (data == nullptr) return tensor;
  const Tensor shape = read_tensor(*node.find("shape"), "\"shape\"", origin, false);
  if (shape.dtype() != DType::I64 || shape.rank() != 1)
    fail("{}: \"shape\" must be an array of integers", origin);
  if (std::cmp_greater(shape.size(), kMaxFileRank))
    fail("{}: \"shape\" has {} axes, and a tensor may have {}", origin, shape.size(), kMaxFileRank);
  if (element_count(shape.to_ints()) != tensor.size()) {
    fail("{}: {} has {} numbers, but its shape takes {}", origin, name.empty() ? "the tensor" : name,
         tensor.size(), element_count(shape.to_ints()));
  }
  return tensor.reshaped(shape.to_ints());
}

bool holds_objects(const Node& node) {
  return node.kind == Kind::Array && !node.items.empty() && node.items[0].kind == Kind::Object;
}

std::vector<StoredTensor> read_records(const Node& array, const std::string& origin, const IsText& is_text) {
  const std::vector<Node>& first = array.items[0].items;
  std::vector<ElementReader> columns;
  for (const Node& member : first)
    columns.emplace_back(origin, quote(member.key)).of_strings(is_text(member.key)).open();
  for (size_t row = 0; row < array.items.size(); ++row) {
    const Node& record = array.items[row];
    std::map<std::string_view, const Node*> members;
    if (record.kind == Kind::Object) {
      for (const Node& member : record.items) members[member.key] = &member;
    }
    for (size_t i = 0; i < first.size(); ++i) {
      const auto member = members.find(first[i].key);
      if (member == members.end())
        fail("{}: [{}] lacks the key {}, which [0] has", origin, row, quote(first[i].key));
      columns[i].add(*member->second);
    }
    if (members.size() > first.size()) fail("{}: [{}] has a key that [0] lacks", origin, row);
  }
  std::vector<StoredTensor> tensors;
  for (size_t i = 0; i < first.size(); ++i) {
    columns[i].close();
    tensors.push_back({first[i].key, columns[i].tensor()});
  }
  return tensors;
}

std::vector<StoredTensor> read_listed(const Node& array, const std::string& origin, const IsText& is_text) {
  std::vector<StoredTensor> tensors;
  for (const Node& entry : array.items) {
    const Node* name = entry.find("name");
    if (name == nullptr || shaped_data(entry) == nullptr)
      fail("{}: each of {} needs \"name\", \"shape\" and \"data\"", origin, quote(array.key));
    tensors.push_back({name->text, read_tensor(entry, quote(name->text), origin, is_text(name->text))});
  }
  return tensors;
}

}  // namespace

Node parse_loose_json(std::string_view text, const std::string& origin) {
  const std::string strict = with_nan_quoted(text);
  if (!has_a_value_a_line(strict)) {
    try {
      return value::parse_json(strict, origin);
    } catch (const Error& error) {
      if (std::string_view(error.what()).find("is not valid JSON") == std::string_view::npos) throw;
      fail("{}\n  JSON has double quotes, and no comments or comma after the last item", error.what());
    }
  }
  Node array{.kind = Kind::Array};
  std::string_view rest = strict;
  size_t values = 0;
  for (int64_t number = 1; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (trimmed(line).empty()) continue;
    array.items.push_back(value::parse_json(line, fmt::format("line {} of {}", number, origin)));
    if ((values += count_values(array.items.back())) > kMaxJsonValues)
      fail("{} has more than {} values", origin, kMaxJsonValues);
  }
  return array;
}

std::vector<StoredTensor> json_tensors(const Node& root, const std::string& origin, const IsText& is_text) {
  if (holds_objects(root)) return read_records(root, origin, is_text);
  if (root.kind != Kind::Object || shaped_data(root) != nullptr)
    return {{"", read_tensor(root, "", origin, is_text(""))}};
  for (const std::string_view key : {"inputs", "outputs", "instances"}) {
    const Node* list = root.find(key);
    if (list == nullptr || !holds_objects(*list)) continue;
    return key == "instances" ? read_records(*list, origin, is_text) : read_listed(*list, origin, is_text);
  }
  std::vector<StoredTensor> tensors;
  for (const Node& member : root.items)
    tensors.push_back({member.key, read_tensor(member, quote(member.key), origin, is_text(member.key))});
  return tensors;
}

JsonTable::JsonTable(const Node& root, std::string origin) : origin_(std::move(origin)) {
  if (holds_objects(root)) add_records(root.items);
  if (root.kind != Kind::Object || shaped_data(root) != nullptr || root.items.empty()) return;
  const Node* names = root.find("columns");
  const Node* data = root.find("data");
  const Node* instances = root.find("instances");
  const auto is_listed = [](const Node& member) {
    return holds_objects(member) || shaped_data(member) != nullptr;
  };
  if (names != nullptr && data != nullptr) {
    add_rows(*names, *data);
  } else if (instances != nullptr && holds_objects(*instances)) {
    add_records(instances->items);
  } else if (root.items[0].items.empty()) {
    add_records({&root, 1});
  } else if (std::ranges::none_of(root.items, is_listed)) {
    add_columns(root);
  }
}

void JsonTable::add_records(std::span<const Node> records) {
  std::map<std::string_view, size_t> positions;
  for (const Node& member : records[0].items) {
    positions[member.key] = columns_.size();
    columns_.push_back(member.key);
  }
  cells_.resize(columns_.size());
  for (const Node& record : records) {
    for (const Node& member : record.items) {
      const auto position = positions.find(member.key);
      if (position == positions.end()) continue;
      cells_[position->second].resize(rows_);
      cells_[position->second].push_back(&member);
    }
    ++rows_;
  }
}

// A column is an array, or an object by the rows' names.
void JsonTable::add_columns(const Node& object) {
  const std::vector<Node>& first = object.items[0].items;
  rows_ = first.size();
  for (const Node& column : object.items) {
    columns_.push_back(column.key);
    Cells& cells = cells_.emplace_back();
    if (!std::ranges::equal(column.items, first, {}, &Node::key, &Node::key)) continue;
    for (const Node& cell : column.items) cells.push_back(&cell);
  }
}

void JsonTable::add_rows(const Node& names, const Node& rows) {
  for (const Node& name : names.items)
    columns_.push_back(name.kind == Kind::Int ? std::to_string(name.integer) : name.text);
  cells_.resize(columns_.size());
  for (const Node& row : rows.items) {
    if (row.items.size() != columns_.size())
      fail("{}: data[{}] has {} values, but there are {} columns", origin_, rows_, row.items.size(),
           columns_.size());
    for (size_t i = 0; i < columns_.size(); ++i) cells_[i].push_back(&row.items[i]);
    ++rows_;
  }
}

Tensor JsonTable::cells(std::span<const size_t> columns, bool are_strings) const {
  std::vector<Number> numbers;
  std::vector<std::string> strings;
  for (size_t row = 0; row < rows_; ++row) {
    for (const size_t column : columns) {
      if (row >= cells_[column].size() || cells_[column][row] == nullptr)
        fail("{}: the column {} lacks row {}, or has other rows than the first column", origin_,
             quote(columns_[column]), row);
      const Node& cell = *cells_[column][row];
      const std::string place = fmt::format("{}[{}]", quote(columns_[column]), row);
      if (are_strings && cell.kind != Kind::String)
        fail("{}: {} is no string, but one is expected", origin_, place);
      if (are_strings) strings.push_back(cell.text);
      if (!are_strings) numbers.push_back(ElementReader(origin_, place).number(cell));
    }
  }
  const Extents shape = {static_cast<int64_t>(rows_), std::ssize(columns)};
  return are_strings ? text_tensor(shape, strings) : tensor_of(numbers, shape);
}

std::string write_json_tensors(std::span<const StoredTensor> tensors) {
  std::string text = "{";
  std::set<std::string> seen;  // a model may list one output twice
  for (const StoredTensor& stored : tensors) {
    if (!seen.insert(stored.name).second) continue;
    const Node key{.kind = Kind::String, .text = stored.name};
    text +=
        fmt::format("{}\n  {}: ", seen.size() == 1 ? "" : ",", print_json(key, value::JsonStyle::Compact));
    write_json_nested(stored.tensor, text);
  }
  return text + "\n}\n";
}

}  // namespace mlpk
