// An operator's options: built-in ones by the names that TFLite's schema gives them, and custom ones.
#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "formats/tflite/table.h"

namespace mlpk::tflite {

// Reading a field that the table's type does not have fails. An absent one gives its default.
class Options {
 public:
  Options() = default;
  // `member` is its number in the union; those of the second union count from 256.
  Options(int member, Table table) : member_(member), table_(std::move(table)) {}

  bool is_empty() const { return table_.field_limit() == 0; }

  // "Conv2D" for Conv2DOptions. Empty for a type that nothing here reads.
  std::string_view type() const;

  // The number of a field that is set, and that is not among those known for the type.
  std::optional<int> unknown_field() const;

  // Where the table is absent it has no type, and any name gives the default.
  bool has(std::string_view name) const { return table_.has(field(name)); }
  bool flag(std::string_view name) const { return table_.flag(field(name)); }
  uint8_t choice(std::string_view name) const { return table_.scalar<uint8_t>(field(name)); }
  float real(std::string_view name) const { return table_.scalar<float>(field(name)); }
  int32_t integer(std::string_view name, int32_t fallback = 0) const {
    return table_.integer(field(name), fallback);
  }
  std::vector<int64_t> integers(std::string_view name) const { return table_.integers(field(name)); }
  std::string string(std::string_view name) const { return table_.string(field(name)); }

 private:
  int field(std::string_view name) const;

  int member_ = 0;
  Table table_;
};

// The numbers and flags in a FlexBuffers map, which is how most custom operators hold their options.
// `others` gets the keys of the rest.
std::map<std::string, double> read_option_map(const Bytes& bytes, std::vector<std::string>* others = nullptr);

}  // namespace mlpk::tflite
