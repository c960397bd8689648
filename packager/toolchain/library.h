// Static libraries whose last member holds a large block of data, which is never copied to make them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "formats/file.h"

namespace mlpk::toolchain {

struct Object {
  std::string name;  // "digits_entry.o"
  Bytes bytes;
};

// An object that defines `symbol` as one hidden, read-only byte in a section of its own. Clang makes it, so
// it carries the target's flags and attributes.
Bytes compile_placeholder(const std::string& symbol, int64_t alignment, const std::string& triple);

// All of a static library but its end. The last of `objects` is a placeholder, whose symbol is made to stand
// for `data_size` bytes that the caller appends.
class LibraryHead {
 public:
  LibraryHead(std::span<const Object> objects, const std::string& symbol, int64_t data_size);

  // The least offset that the data can have within the library.
  size_t size() const { return head_.size(); }

  // The whole library, with the data at `offset`.
  Chunks with_data(const Chunks& data, size_t offset) const;

 private:
  std::string head_;
  std::string symbol_;
  size_t placeholder_offset_ = 0;
  int64_t data_size_ = 0;
};

// The members of a static library, as slices of it. `origin` names it in messages.
std::vector<Object> read_library(const Bytes& library, const std::string& origin);

}  // namespace mlpk::toolchain
