// Tensors in JSON.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "formats/data/npy.h"
#include "formats/value/node.h"

namespace mlpk {

// JSON as programs write it: also with Python's NaN and Infinity, and with one value a line, which gives an
// array. `text` is from decode_text().
value::Node parse_loose_json(std::string_view text, const std::string& origin);

// The tensors of a document, each of int64 or float64. It may be
//   a number, nested arrays, or {"shape": [2, 3], "data": [...]}: one tensor with no name;
//   an object of those, by name;
//   an array of such objects, one a row;
//   {"inputs": [{"name": ..., "shape": ..., "data": ...}]}, or "outputs", as inference servers have it.
// `is_text` says by a tensor's name whether it holds strings instead.
using IsText = std::function<bool(const std::string& name)>;
std::vector<StoredTensor> json_tensors(
    const value::Node& root, const std::string& origin,
    const IsText& is_text = [](const std::string&) { return false; });

// Named columns, in the forms that pandas writes: records, an object of columns, or "columns" beside "data".
// A single record is one row. Any other document has no columns.
class JsonTable {
 public:
  // The table points into `root`.
  JsonTable(const value::Node& root, std::string origin);

  const std::vector<std::string>& columns() const { return columns_; }

  // As [rows, columns]. Only these need to hold numbers, or strings.
  Tensor cells(std::span<const size_t> columns, bool are_strings) const;

 private:
  using Cells = std::vector<const value::Node*>;  // null for one that is missing

  void add_records(std::span<const value::Node> records);
  void add_columns(const value::Node& object);
  void add_rows(const value::Node& names, const value::Node& rows);

  std::string origin_;
  std::vector<std::string> columns_;
  std::vector<Cells> cells_;  // by column
  size_t rows_ = 0;
};

// An object of nested arrays. What JSON has no number for is "NaN", "Infinity" or "-Infinity".
std::string write_json_tensors(std::span<const StoredTensor> tensors);

}  // namespace mlpk
