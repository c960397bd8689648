// A FlatBuffers table whose fields are read by number. The library's verifier checks each table, field and
// vector before it is touched, so a damaged file gives an Error and nothing outside it is ever read.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "formats/base/file.h"

namespace mlpk::tflite {

// A default Table is absent, and has no fields. A field that is absent gives its default, or nothing.
class Table {
 public:
  Table() = default;
  static Table root(const Bytes& file);

  explicit operator bool() const { return start_ != nullptr; }
  bool has(int field) const;
  int field_limit() const;  // no field at or past this number is present

  // For integers of 8 to 64 bits, and float.
  template <class T>
  T scalar(int field, T fallback = 0) const;
  template <class T>
  std::vector<T> vector(int field) const;

  bool flag(int field) const { return scalar<uint8_t>(field) != 0; }
  int32_t integer(int field, int32_t fallback = 0) const { return scalar<int32_t>(field, fallback); }
  std::vector<int64_t> integers(int field) const;  // of int32

  Bytes bytes(int field) const;  // in place
  std::string string(int field) const;
  Table table(int field) const;
  std::vector<Table> tables(int field) const;

 private:
  struct Source;
  struct Items {
    size_t position = 0;
    size_t count = 0;
  };

  Table(std::shared_ptr<Source> source, size_t position);
  size_t position_of(int field) const;  // in the file, or 0
  Items items(int field, size_t item_bytes) const;

  std::shared_ptr<Source> source_;
  const uint8_t* start_ = nullptr;
};

}  // namespace mlpk::tflite
